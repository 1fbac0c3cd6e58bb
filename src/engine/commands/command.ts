import type { Duplex } from 'node:stream';
import { z } from 'zod';
import type { Caller, Fetched, Reply, Stream, Threads } from '../../api/engine.js';
import type { VerbTraits } from '../../api/verbs.js';
import type { Address, Settings } from '../../config/settings.js';
import type { Cause, FrontEnd } from '../../domain/actor.js';
import { type Finding, HeroError } from '../../domain/errors.js';
import type { MachineInfo } from '../../domain/machine.js';
import type { Session, SessionId } from '../../domain/session.js';
import type { GitHub } from '../../host/github/client.js';
import type { Role } from '../../policy/roles.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import type { SessionManager } from '../sessions/manager.js';
import type { Store } from '../store.js';
import type { PassReport } from '../supervisor/pass.js';

/** What verbs work with. */
export interface Services {
  store: Store;
  sessions: SessionManager;
  supervisor: { pass(): Promise<PassReport> };
  runtimes: ReadonlyMap<string, Runtime>;
  settings(): Settings;
  /** The health of the machine, the daemon and its front ends. */
  findings(): Promise<Finding[]>;
  threads: Threads;
  github: GitHub;
  follower: { wake(): void };
  scheduler: { wake(): Promise<void>; now(): number };
  /** Only a hub has it. */
  fleet?: Fleet;
}

/** The machines that have joined this one. Their sessions are in the store too, as copies that only it writes. */
export interface Fleet {
  machines(): MachineInfo[];
  /** The names of the machines that are online. */
  online(): Set<string>;
  /** Resolves once each has had the time, after the hub's start, to say that it is there. */
  known(): Promise<void>;
  /** The machine that this trace's `start` has gone to already. */
  startedOn(traceId: string): string | undefined;
  /** Whether a machine has yet to answer this trace's command. */
  isPending(traceId: string): boolean;
  /** Resolves when the copies show what the command changed, or with the news that it waits. */
  forward(command: Forwarded): Promise<Reply>;
  open(stream: Stream): Promise<Duplex>;
  discard(sessionId: SessionId, snapshot: string): Promise<void>;
  ticket(
    name: string,
    options: { owner?: string; address?: Address },
  ): Promise<{ ticket: string; expiresAt: number }>;
  remove(name: string, cause: Cause): Promise<void>;
}

/** A command that has been authorised and audited here. Its machine does both again, by its own settings. */
export interface Forwarded {
  machine: string;
  verb: VerbTraits;
  input: object;
  caller: Caller;
  session?: Session;
  /** For a new session. */
  placement?: Pick<Session, 'owner' | 'origin'>;
}

export interface Context extends Services {
  caller: Caller;
  role: Role;
  verbs: readonly Verb[];
}

export type SessionContext = Context & { session: Session };

/** A verb, as the dispatcher sees it. */
export interface Verb extends VerbTraits {
  onSession: boolean;
  input: z.ZodType;
  /** `input` has passed the schema above. `session` is given exactly when `onSession` is true. */
  run(context: Context & { session?: Session }, input: unknown): Reply | Promise<Reply>;
}

interface Definition<Schema extends z.ZodType, Given> extends VerbTraits {
  /** Left out by a verb that takes none. */
  input?: Schema;
  run(context: Given, input: z.output<Schema>): Reply | Promise<Reply>;
}

export function globalVerb<Schema extends z.ZodType>(definition: Definition<Schema, Context>): Verb {
  return { input: z.object({}), ...definition, onSession: false };
}

/** The dispatcher finds the session: by the `session` field of the input, else from where the caller is. */
export function sessionVerb<Schema extends z.ZodType>(definition: Definition<Schema, SessionContext>): Verb {
  return { input: z.object({}), ...definition, onSession: true };
}

export function isOffered({ via, except = [] }: VerbTraits, frontEnd: FrontEnd): boolean {
  return via ? via.includes(frontEnd) : ![...except, 'bridge'].includes(frontEnd);
}

/** The session in whose thread the caller is, or in which a bridge runs. */
export function ownSession({ store, caller }: Pick<Context, 'store' | 'caller'>): Session | undefined {
  return caller.sessionId ? store.sessions.get(caller.sessionId) : undefined;
}

/** What the caller's front end fetched. Throws why it could not. */
export function fetched<Item>(result: Fetched<Item> = []): Item[] {
  if (Array.isArray(result)) return result;
  throw HeroError.from(result);
}

export function suits(command: Verb, session: Session | undefined): boolean {
  return !(session?.inputKind === 'commands' ? command.agentsOnly : session && command.shellOnly);
}

/** The reply of a verb whose effect the thread shows by itself, if there is room for that. Else `text` confirms it. */
export function confirmation({ caller, store }: Context, text: string, data?: unknown): Reply {
  return { text: caller.sessionId && !store.disk.isFull ? '' : text, data };
}

/** For verbs that need the program to react, which a suspended one cannot. */
export function assertNotPaused({ state }: Session): void {
  if (state === 'paused') throw new HeroError('wrong_state', 'The session is paused. `!resume` it first.');
}

/** What this caller types before a verb, outside a thread. */
export function prefixFor({ actor }: Caller): string {
  return actor.via === 'cli' ? 'hero ' : '/hero ';
}
