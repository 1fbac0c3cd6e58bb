import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import type { RepoSettings, Settings } from '../config/settings.js';
import type { Actor, Cause, FrontEnd } from '../domain/actor.js';
import { type ErrorData, type Finding, messageOf } from '../domain/errors.js';
import type { AuditEntry, AuditEvent, Draft, EventOf, JournalQuery, NoticeExtras } from '../domain/events.js';
import type { MachineInfo, RepoChoice } from '../domain/machine.js';
import type { Proposal, Request } from '../domain/request.js';
import type { ScheduleInfo } from '../domain/schedule.js';
import type { Opaque, Origin, Session, SessionId, SessionSpec, State } from '../domain/session.js';
import type { Redactor } from '../policy/redaction.js';
import type { QuotedMessage } from '../policy/untrusted.js';
import type { Database } from '../store/database.js';
import type { LinkedEntry } from './conversation.js';

/**
 * All that a front end can ask of Hero. Arguments and results are plain data, or a stream of bytes, so the engine
 * may be in another process. Every failure is a `HeroError`.
 */
export interface Engine {
  /** Authorises, audits and runs a command. What it changed is on disk when this resolves. */
  run(command: Command): Promise<Reply>;
  /** What has happened after a place in the journal. `signal` ends the wait. */
  follow(cursor: Cursor, signal?: AbortSignal): Promise<Batch>;
  /** Nothing here is authorised or audited: a front end shows the result only to those who may see it. */
  read<Name extends keyof Queries>(
    name: Name,
    ...args: Parameters<Queries[Name]>
  ): Promise<ReturnType<Queries[Name]>>;
  open(stream: Stream): Promise<Duplex>;
  /** An engine in this process stores the report before it returns, and so in the caller's transaction. */
  report(report: Report): Promise<void>;
}

/** What the daemon hands each of its front ends. */
export interface FrontEndContext {
  engine: Engine;
  /** For its own tables. */
  db: Database;
  settings(): Settings;
  redact: Redactor;
  log: Logger;
}

/** Reports what a front end has seen or done. It never throws: the event may be the news that the disk is full. */
export function audit(
  { engine, log }: Pick<FrontEndContext, 'engine' | 'log'>,
  sessionId: SessionId | undefined,
  event: AuditEvent,
  { actor, traceId }: Cause,
): void {
  engine
    .report({ type: 'audit', sessionId, event, cause: { actor, traceId } })
    .catch((error: unknown) => log.error(`Could not audit ${event.kind}: ${messageOf(error)}`));
}

/** For front ends that take commands over HTTP: ten times the longest input. */
export const MAX_BODY_BYTES = 4 * 1024 * 1024;

/** Put on an input that asks before it runs, because the database has lost the time in which it was sent. */
export const MAY_HAVE_RUN = 'This may have run already: Hero has lost its record of that time.';

export type Command = { caller: Caller } & (
  | { verb: string; input?: unknown }
  /** A typed command, such as `start shell api`. An empty line asks for help. */
  | { line: string }
  /** What was typed in the thread of `caller.sessionId`: a `!command`, or else input. */
  | { reply: string }
);

/** Who gives a command, and from where. */
export interface Caller {
  actor: Actor & { via: FrontEnd };
  /** See `Cause`. A front end that repeats a command after a crash gives the same one. */
  traceId: string;
  /** Where it was given. A new session is shown there: in that thread, or else in one of its own. */
  origin?: Origin;
  /** The repo that the place belongs to, which a new session works in unless another is named. */
  repo?: string;
  /** The session in whose thread or page it was given. */
  sessionId?: SessionId;
  /** Names the message that holds it. It comes back on the entries of the input that it queues. */
  source?: Opaque;
  /** The files of that message, and those that could not be had. A `quoted` one belongs to one of `earlier`. */
  attachments?: Fetched<{ name: string; base64: string; quoted?: boolean }>;
  missingFiles?: { name: string; why: string; link?: string; quoted?: boolean }[];
  /** What its sender says in a voice clip. */
  transcript?: string;
  /** Other people's words that come with it: the thread above it, and then what it forwards. */
  earlier?: Fetched<QuotedMessage>;
  /** When it was written, if that may be long ago. Old input asks before it runs. */
  sentAt?: number;
  /** Why it may have been carried out before, as a sentence. Its text then asks before it runs; a verb is refused. */
  doubt?: string;
  /** The front end took a credential out of the text before it stored it. */
  heldCredential?: boolean;
}

/** What a front end fetched for a command, or why it could not. Only a verb that needs it fails. */
export type Fetched<Item> = Item[] | ErrorData;

export interface Reply extends Pick<NoticeExtras, 'people'> {
  /** Plain text in which `backticks` mark code. Empty when the thread shows the effect by itself. */
  text: string;
  /** Shown verbatim, in a fixed-width font. */
  block?: string;
  /** What `block` says, for a front end that can show links. */
  list?: { title: string; url?: string; detail: string }[];
  /** It may hold what others in the caller's thread are not to see. */
  isPrivate?: boolean;
  /** The same for programs, as JSON. */
  data?: unknown;
  /** The card that it has opened in the session's conversation. */
  proposal?: { sessionId: SessionId; requestId: string; request: Proposal };
  /** The answer as a file, for a front end that has no thread to put it in. */
  file?: { name: string; base64: string };
}

/** What a session's thread keeps of a reply: nothing if it is private, or says nothing. */
export function noticesOf({ text, block, people, isPrivate }: Reply): EventOf<'notice'>[] {
  return !isPrivate && (text || block) ? [{ kind: 'notice', level: 'info', text, block, people }] : [];
}

export interface Cursor {
  /** The `seq` of the last entry that was read. */
  after: number;
  sessionId?: SessionId;
  kinds?: string[];
  /** Asks for drafts too: 0 for all, or the last batch's value for those that have changed. */
  draftsAfter?: number;
  /** Leaves out entries and drafts, and only says which sessions had any. */
  sessionsOnly?: boolean;
  /** How long to wait if nothing has happened yet. */
  waitMs?: number;
}

export interface Batch {
  /** Oldest first. */
  entries: LinkedEntry[];
  /** They are newer than all entries, so a batch with `more` has none. */
  drafts: Record<SessionId, Draft>;
  /** The sessions that those belong to, as they are now. */
  sessions: Session[];
  /** Gives the batch after this one. */
  next: Cursor;
  more: boolean;
}

export interface Queries {
  /** What stays the same while the daemon runs. */
  about(): About;
  /** Oldest first. With no filter, all that are not archived. */
  sessions(filter: { id?: SessionId; startedIn?: string; archived?: boolean }): SessionInfo[];
  /** The start of what each session was first asked. */
  topics(sessions: { ids: SessionId[] }): Record<SessionId, string | undefined>;
  /** The names of those members whose names are known. */
  names(members: { ids: string[] }): Record<string, string | undefined>;
  /** This one and those that have joined it. None unless it is a hub. */
  machines(): MachineInfo[];
  /** Those of every machine. */
  repos(): RepoChoice[];
  /** Oldest first. */
  schedules(): ScheduleInfo[];
  draft(session: { id: SessionId }): Draft | undefined;
  /** One page. Entries whose text was removed are left out. */
  entries(query: JournalQuery): LinkedEntry[];
  /** The same, with those too. */
  audit(query: JournalQuery): AuditEntry[];
  /** Newest first. */
  search(query: { words: string; limit: number; before?: number }): Match[];
  /** Walks the whole journal. */
  chain(): Verdict;
  figures(): Figures;
  /** How many turns started in each stretch of time. */
  turns(stretches: { since: number; until: number }[]): number[];
  /** Who an MCP bridge is. */
  bridgeCaller(proof: BridgeProof): Omit<Caller, 'traceId'>;
}

export interface About {
  runtimes: Pick<SessionSpec, 'runtime' | 'inputKind'>[];
  /** The verbs that need no room on the disk. */
  fullDiskVerbs: string[];
  /** The last one, if there ever was one. */
  rollback?: Rollback;
}

/** The database was found to have lost its newest entries, as it does in a restore or a power cut. */
export interface Rollback {
  /** The time of the database's last entry. Missing if it was empty. */
  since?: number;
  /** What happened up to this time may be missing. */
  until: number;
  foundAt: number;
  /** The hash of the last entry that was lost. */
  hash?: string;
}

export type SessionInfo = Session & {
  /** Those that wait for a person, oldest first. */
  requests: { id: string; request: Request }[];
  waitingInputs: number;
  /** When its program was last started. */
  launchedAt?: number;
  /** Whether its machine is out of reach, so that all this may be old. */
  isOffline?: boolean;
};

export interface Figures {
  /** The `seq` of the newest entry, and that of the last one which the search index has read. */
  lastSeq: number;
  indexedSeq: number;
  /** When tmux last answered. */
  heartbeatAt?: number;
  sessions: Partial<Record<State, number>>;
  openRequests: number;
  waitingInputs: number;
}

export interface Match {
  /** Give the last one as `before` to get the next page. */
  position: number;
  seq: number;
  at: number;
  sessionId: SessionId;
  kind: string;
  /** An excerpt. The parts at odd places are the words that matched. */
  parts: string[];
}

export type Verdict =
  | { intact: true; entries: number; pruned: number; head: string }
  | { intact: false; seq: number; fault: 'altered' | 'removed' | 'reordered'; detail: string };

export interface BridgeProof {
  token?: string;
  /** Random, and known to that one process. Outside a session, its identity comes from this. */
  key: string;
  pid: number;
  parentPid: number;
  /** Whether its environment has `HERO_SESSION`. That can take rights away, and never gives any. */
  hasSessionVariable: boolean;
}

/** The first two are not redacted, so they are authorised and audited as a command is. */
export type Stream = { sessionId: SessionId } & (
  | { name: 'terminal'; caller: Caller; mode: 'view' | 'control' }
  /** All that its pane has printed, as far as the spool holds it. */
  | { name: 'raw'; caller: Caller }
  /** The content of a `file` entry. */
  | { name: 'file'; snapshot: string }
);

/** What a front end has seen or done. */
export type Report =
  /** On a full disk it is stored once there is room. */
  | { type: 'audit'; sessionId?: SessionId; event: AuditEvent; cause: Cause }
  /** Words for a thread. Idempotent for one `traceId`. */
  | { type: 'notices'; sessionId: SessionId; notices: EventOf<'notice'>[]; traceId?: string }
  /** It has begun the session's thread. */
  | { type: 'thread'; sessionId: SessionId; thread: Opaque }
  /** It no longer needs a `file` entry's content. */
  | { type: 'file'; sessionId: SessionId; snapshot: string };

/** What the engine asks of the front end that gives sessions their threads. */
export interface Threads extends ThreadUpkeep {
  /** Its name in messages. */
  name: string;
  /** Whether the repo is set up to have a place. It may not have it yet. */
  wantsPlace(repo: RepoSettings): boolean;
  /** Where a session is shown that was started elsewhere: in its repo's place, or in its owner's private one. */
  placeOf(repo: RepoSettings): Opaque | undefined;
  privatePlaceOf(user: string): Opaque | undefined;
  /** One line on what a session's thread still lacks, if it lacks anything. */
  backlog(sessionId: SessionId): string | undefined;
  /** The address of each one's thread, where that is known. */
  linksTo(sessions: Session[]): Promise<(string | undefined)[]>;
  /** Whether a member can read the threads in a place. False when in doubt. */
  mayRead(user: string, place: Opaque): Promise<boolean>;
  nameOf(user: string): string | undefined;
  timeZoneOf(user: string): Promise<string | undefined>;
  /** Writes to a member in private, once for one text. It keeps trying, and resolves when that is done or cannot be. */
  tell(user: string, text: string): Promise<void>;
  /** Sends each kind of message to the member's private place, reads them back, and removes them. */
  tryLive(user: string): Promise<Finding[]>;
}

/** The part of it that retention needs, which also runs while the daemon is down. */
export interface ThreadUpkeep {
  /** Whether the thread waits for something that was queued after `time`. */
  isSending(sessionId: SessionId, time: number): boolean;
  /** Removes all text of the session. */
  forget(sessionId: SessionId): void;
}
