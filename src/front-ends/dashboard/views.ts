// What the server sends to the browser. Both sides import this file, so it holds types only.

import type { LinkedEntry } from '../../api/conversation.js';
import type { Actor } from '../../domain/actor.js';
import type { Finding } from '../../domain/errors.js';
import type { Draft } from '../../domain/events.js';
import type { PersonalOverview } from '../../domain/personal.js';
import type { Request } from '../../domain/request.js';
import type { Profile, Session, SessionData, SessionId, State } from '../../domain/session.js';

export type SessionView = SessionData & {
  launchedAt?: number;
  isOffline?: boolean;
  /** Why it needs a person, if it does. */
  needs?: string;
  /** When the heartbeat last looked at it. Only a live session has one. */
  heartbeatAt?: number;
};

/** By member id. */
export type Names = Record<string, string | undefined>;

/** What waits for a person: sessions, and replies of the personal channel. */
export interface Waiting {
  sessions: number;
  replies: number;
}

export interface SlackHealth {
  connection?: Finding;
  waiting: number;
  oldestAgeMs: number;
}

export interface OverviewView {
  /** In the order shown: those that need a person first, and workers after their parent. */
  sessions: (SessionView & { depth: number; topic?: string })[];
  /** How many match the filter, shown or not. */
  matching: number;
  counts: { all: number; live: number; needy: number; limit: number };
  waitingInputs: number;
  /** Replies of the personal channel that wait to be sent or discarded. */
  waitingReplies: number;
  slack?: SlackHealth;
  schedules: { all: number; paused: number };
  /** None unless this is a hub. */
  machines: { all: number; online: number };
  /** Turns started in each of the last 24 hours, oldest first. */
  activity: { at: number; turns: number }[];
}

export interface StartChoices {
  machines: string[];
  runtimes: { name: string; reads: Session['inputKind'] }[];
  repos: {
    name: string;
    runtime: string;
    profile: Profile;
    worktree: boolean;
    /** The sessions at work in its own checkout. */
    usedBy: SessionId[];
  }[];
}

export interface TranscriptPage {
  /** Oldest first. */
  entries: (LinkedEntry & { trail?: string })[];
  /** Set when older entries were left out: give it as `before` to get them. */
  earlier?: number;
}

export interface SessionPage extends TranscriptPage {
  session: SessionView;
  /** Give it as `after` to get only what is new. */
  seq: number;
  draft?: Draft;
  requests: { id: string; request: Request }[];
}

export interface SessionDetails {
  /** Newest first. */
  timeline: { seq: number; at: number; state: State; reason?: string }[];
  workers: SessionView[];
  threadUrl?: string;
}

export interface AuditRow {
  seq: number;
  at: number;
  sessionId?: SessionId;
  actor: Actor;
  /** The user filter takes it too. */
  actorName?: string;
  trail?: string;
  kind: string;
  words: string;
  /** The event as JSON, cut short if it is long. */
  detail: string;
}

export interface AuditPage {
  rows: AuditRow[];
  /** Give it as `before` to get the next page. With `order=oldest` there is `newer` instead, to give as `after`. */
  older?: number;
  newer?: number;
  /** With `order=oldest`: the time of the first row of the first page. */
  startedAt?: number;
}

export interface ChainStatus {
  intact: boolean;
  words: string;
  checkedAt: number;
}

export interface SearchPage {
  /** In `parts`, the words that matched stand at the odd places. */
  matches: {
    position: number;
    seq: number;
    at: number;
    kind: string;
    parts: string[];
    session?: SessionView;
  }[];
  older?: number;
  /** Journal entries that the index has yet to read. */
  unread: number;
}

/** Pushed when something changed. Pages then ask for what they show. */
export interface Update {
  sessions: SessionId[];
}

/** The keys of `[personal]` as a form shows them. One that is empty has no value. */
export type PersonalValues = Record<string, string | number | boolean | string[]>;

export interface PersonalView extends PersonalOverview {
  values: PersonalValues;
  repos: string[];
}

/** A terminal's socket closes with this code, and a reason to show, when connecting again would not help. */
export const TERMINAL_FINISHED = 4000;
