import { HeroError } from './errors.js';

/** Each state, and the states that may follow it. STATE_MODEL.md draws this table. */
export const TRANSITIONS = {
  creating: ['ready', 'degraded', 'error', 'closing'],
  ready: ['running', 'paused', 'degraded', 'closing'],
  running: ['idle', 'paused', 'degraded', 'closing'],
  idle: ['running', 'paused', 'degraded', 'closing'],
  paused: ['running', 'idle', 'degraded', 'closing'],
  closing: ['closed'],
  closed: ['recovering', 'archived'],
  archived: [],
  degraded: ['recovering', 'error', 'closing'],
  recovering: ['idle', 'running', 'degraded', 'error', 'closing'],
  error: ['recovering', 'closing'],
} as const;

export type State = keyof typeof TRANSITIONS;

export function assertMove(from: State, to: State): void {
  const next: readonly State[] = TRANSITIONS[from];
  if (!next.includes(to))
    throw new HeroError('wrong_state', `A session that is ${from} cannot become ${to}.`);
}

export function assertNotEnded({ endedAt }: SessionStatus): void {
  if (endedAt) throw endedError();
}

function endedError(): HeroError {
  return new HeroError('wrong_state', 'This session has ended. Start a new one with `/hero start`.');
}

/** Whether the session has processes, or is about to. These count towards the session limit. */
export function isLive(state: State): boolean {
  return state !== 'closed' && state !== 'archived' && state !== 'error';
}

export function isStarting(state: State): boolean {
  return state === 'creating' || state === 'recovering';
}

/** Whether the runtime is up and input may be offered to it. */
export function takesInput(state: State): boolean {
  return state === 'ready' || state === 'running' || state === 'idle';
}

/** Whether its program should be there, once it has been launched. */
export function shouldRun(state: State): boolean {
  return takesInput(state) || isStarting(state) || state === 'paused';
}

export type SessionId = string;

/** From the narrowest to the widest. */
export const PROFILES = ['read-only', 'workspace', 'autonomous', 'host'] as const;
export type Profile = (typeof PROFILES)[number];

export function isWider(one: Profile, other: Profile): boolean {
  return PROFILES.indexOf(one) > PROFILES.indexOf(other);
}

/** It goes on an agent's command line, so it cannot begin with a dash. */
export const MODEL_NAME = /^\w[\w.:/@[\]-]{0,199}$/;

export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  contextPercent?: number;
  costUsd?: number;
}

/** A git worktree that Hero makes for one session. */
export interface Worktree {
  /** The repo's git folder. */
  commonDir: string;
  /** The commit that it starts from. */
  base: string;
  /** The remote's branch that its own branch is pushed to, if that has another name. */
  upstream?: string;
  /** It starts from a fork's pull request, so its code is a stranger's. */
  fromFork?: true;
  /** Its own git folder. Set once it is whole. */
  gitDir?: string;
  /** Archiving found work in it, and left it. */
  kept?: boolean;
}

/** What can change in a session apart from its state. */
export interface SessionFacts {
  profile?: Profile;
  model?: string;
  branch?: string;
  /** Whether another live session worked in its folder when it was last started. */
  sharesCheckout?: boolean;
  usage?: Usage;
  /** Whether the thread lists each tool step. */
  verbose?: boolean;
  /** Slack members who may send it prompts. */
  guests?: string[];
  /** Whether its program has asked something in words, and has had no reply. */
  awaitsReply?: boolean;
}

/** What a session was started as. */
export interface SessionSpec {
  id: SessionId;
  runtime: string;
  /** `commands` for a shell, where typed text is code; `prose` for an agent. */
  inputKind: 'commands' | 'prose';
  repo: string;
  /** The machine that it runs on, if that is not this one. */
  machine?: string;
  /** The real path of the folder that it works in. */
  cwd: string;
  /** Set if `cwd` is a worktree of its own. */
  worktree?: Worktree;
  profile: Profile;
  /** Whether an OS sandbox holds it. */
  confined: boolean;
  streaming: 'live' | 'batch';
  /** A Slack member id, or `LOCAL_USER`. */
  owner: string;
  /** The session that started it as a worker. */
  parentId?: SessionId;
  /** For a worker with no parent: the id of the outside bridge that started it. */
  startedBy?: string;
  /** It gets nothing from the MCP bridge, because someone other than its owner wrote what started it. */
  bridgeWithheld?: boolean;
  /** Where its thread is. Without one, it has no thread. */
  origin?: Origin;
  /** From its first prompt, then the agent's own, unless a person has chosen one. Retention removes it. */
  title?: string;
  createdAt: number;
}

/** Fields that only the front end that set them understands. */
export type Opaque = Record<string, string | boolean | undefined>;

/** Where a front end shows a session. The engine compares places, and never looks inside. */
export interface Origin {
  /** Holds many threads. A worker gets its parent's. */
  place: Opaque;
  /** Missing until the front end has begun the thread. */
  thread?: Opaque;
}

type StatusField = 'reason' | 'turnId' | 'mirror' | 'endedAt' | 'archivedAt';
/** Forbids the fields of the other cases, so that all can be read without narrowing and none set by mistake. */
type Case<Fields> = Fields & { [Field in Exclude<StatusField, keyof Fields>]?: never };

/** `reason` says why it is in that state, where that is worth saying. `turnId` names the turn in progress. */
export type SessionStatus =
  | Case<{ phase: 'active'; state: Exclude<State, 'closed' | 'archived'>; reason?: string; turnId?: string }>
  /** A reply revives it. */
  | Case<{ phase: 'stopped'; state: 'closed' }>
  /** It only shows a conversation that the user holds outside Hero. Reviving it takes that conversation over. */
  | Case<{ phase: 'mirrored'; state: 'closed'; mirror: 'following'; turnId?: string }>
  | Case<Ended & { state: 'closing' | 'closed'; reason?: string; turnId?: string }>
  | Case<Ended & { state: 'archived'; archivedAt: number }>;

/** Closed for good. */
interface Ended {
  phase: 'ended';
  endedAt: number;
  /** Set if it was a mirror. `retired`: Hero ended it, and no person did. */
  mirror?: 'following' | 'retired';
}

export interface SessionTimes {
  /** When it last had input or output. */
  activeAt: number;
  /** Retention has removed the text of its journal entries up to this one. */
  prunedThrough?: number;
}

export type Session = SessionSpec & SessionFacts & SessionTimes & SessionStatus;

/** The status after a step of the lifecycle. Throws if the table above does not list that step. */
export function statusAfter(
  status: SessionStatus,
  to: State,
  reason?: string,
  now = Date.now(),
): SessionStatus {
  assertMove(status.state, to);
  if (status.phase === 'ended') {
    const { phase, endedAt, mirror } = status;
    if (to === 'archived') return { phase, state: to, endedAt, mirror, archivedAt: now };
    if (to === 'closed') return { phase, state: to, endedAt, mirror };
    throw endedError();
  }
  if (to === 'archived') throw new HeroError('wrong_state', 'Only a session that has ended can be archived.');
  if (to === 'closed') return { phase: 'stopped', state: to };
  return { phase: 'active', state: to, reason, turnId: status.turnId };
}

/** A session in `--json` output and in the journal, under the names that were released. */
export type SessionData = Omit<SessionSpec, 'inputKind' | 'origin'> &
  SessionFacts &
  SessionTimes &
  SessionStatus & { reads: SessionSpec['inputKind'] };

export function sessionData({ inputKind, origin, ...session }: Session): SessionData {
  return { ...origin?.place, ...origin?.thread, ...session, reads: inputKind };
}

export interface SessionLookup {
  get(id: SessionId): Session | undefined;
}

/** The session, its parent, and so on up. */
export function lineageOf(session: Session, known: SessionLookup): Session[] {
  const parent = session.parentId ? known.get(session.parentId) : undefined;
  return [session, ...(parent ? lineageOf(parent, known) : [])];
}

/** Its workers, their workers, and so on down. */
export function descendantsOf(id: SessionId, sessions: Session[]): Session[] {
  return sessions
    .filter(({ parentId }) => parentId === id)
    .flatMap((worker) => [worker, ...descendantsOf(worker.id, sessions)]);
}

/** The id at the top of its family: that of the first session, or of the outside bridge that started that. */
export function founderOf(session: Session, known: SessionLookup): string {
  const { id, startedBy } = lineageOf(session, known).at(-1) ?? session;
  return startedBy ?? id;
}
