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

function canMove(from: State, to: State): boolean {
  const next: readonly State[] = TRANSITIONS[from];
  return next.includes(to);
}

export function assertMove(from: State, to: State): void {
  if (!canMove(from, to)) {
    throw new HeroError('wrong_state', `A session that is ${from} cannot become ${to}.`);
  }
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
  /** Its own git folder. Set once it is whole. */
  gitDir?: string;
  /** Archiving found work in it, and left it. */
  kept?: boolean;
}

/** What can change in a session apart from its state. */
export interface SessionFacts {
  model?: string;
  branch?: string;
  /** Whether another live session worked in its folder when it was last started. */
  sharesCheckout?: boolean;
  usage?: Usage;
  /** Whether the thread lists each tool step. */
  verbose?: boolean;
  /** Slack members who may send it prompts. */
  guests?: string[];
}

export interface Session extends SessionFacts {
  id: SessionId;
  runtime: string;
  /** `commands` for a shell, where typed text is code; `prose` for an agent. */
  reads: 'commands' | 'prose';
  repo: string;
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
  state: State;
  /** Why it is in that state, where that is worth saying. */
  reason?: string;
  /** The Slack channel of its thread. Without one, the session is not shown in Slack. */
  channel?: string;
  /** The thread's root. Missing until Slack has confirmed the card. */
  threadTs?: string;
  /** Its thread was a conversation between people first, and they may go on with it. */
  sharedThread?: boolean;
  /** For a worker with no parent: the id of the outside bridge that started it. */
  startedBy?: string;
  /** It gets nothing from the MCP bridge, because someone other than its owner wrote what started it. */
  bridgeWithheld?: boolean;
  /**
   * Set while it only shows a conversation that the user holds outside Hero. Hero has no process for it, so it is
   * `closed`, and reviving it takes the conversation over. `retired`: Hero ended it, and no person did.
   */
  mirror?: 'following' | 'retired';
  /** The turn in progress. */
  turnId?: string;
  /** The trail of the input that it is working on. */
  trail?: string;
  /** When its program was last started. Missing while a start is still to be made. */
  launchedAt?: number;
  /** Whether its output so far ends in the middle of a private key. */
  inKey?: boolean;
  /** Whether its processes may be suspended. */
  suspended?: boolean;
  /** Faults since it last ran well, and when the next recovery is due. */
  faults?: number;
  retryAt?: number;
  createdAt: number;
  /** When it last had input or output. */
  activeAt: number;
  /** Set once it is closed for good. A `closed` session without it is only stopped. */
  endedAt?: number;
  archivedAt?: number;
  /** Retention has removed the text of its journal entries up to this one. */
  prunedThrough?: number;
}

export function isMirror({ mirror, endedAt }: Session): boolean {
  return mirror === 'following' && !endedAt;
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
