import type { z } from 'zod';
import type { Caller, Reply } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import type { FrontEnd } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';
import type { Session, SessionId } from '../../domain/session.js';
import type { Access, Role } from '../../policy/roles.js';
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
  /** A new link that signs one browser in to the dashboard. */
  signInLink(): string;
  /** One line on what a session's thread still lacks, if it lacks anything. */
  backlog(sessionId: SessionId): string | undefined;
}

export interface Context extends Services {
  caller: Caller;
  role: Role;
  commands: readonly Command[];
}

/** How a verb is typed, in Slack and on the command line alike. */
export interface Syntax {
  /** The input fields that its words fill: `<needed>`, `[optional]`, and last `<rest...>` or `[rest...]`. */
  words?: string[];
  /** The input fields that flags fill. One with no `value` is a switch. */
  flags?: Record<string, { value?: string; help: string }>;
}

interface Traits extends Syntax {
  name: string;
  summary: string;
  access: Access;
  /** By default every front end but the bridge. */
  via?: FrontEnd[];
  /** It means nothing to a session that reads commands. */
  agentsOnly?: boolean;
  /** It acts on a program that Hero runs, which a mirror of a local session lacks. */
  needsProgram?: boolean;
  /** Left out of help: buttons and programs use it. */
  hidden?: boolean;
  /** It changes nothing, so pages and scripts may call it often without an audit entry. */
  readOnly?: boolean;
  /** It can end what is filling the disk, so it runs even when its audit entry has to wait for room. */
  worksOnFullDisk?: boolean;
  /** Running it twice would do harm, so after a crash it is not run again. */
  once?: boolean;
  /** Its text counts towards the input rate, and asks before it runs late. Other late verbs are refused. */
  queuesText?: boolean;
}

/** A verb, as the dispatcher sees it. */
export interface Command extends Traits {
  onSession: boolean;
  input: z.ZodType;
  /** `input` has passed the schema above. `session` is given exactly when `onSession` is true. */
  run(context: Context & { session?: Session }, input: unknown): Reply | Promise<Reply>;
}

interface Definition<Schema extends z.ZodType, Given> extends Traits {
  input: Schema;
  run(context: Given, input: z.output<Schema>): Reply | Promise<Reply>;
}

export function globalCommand<Schema extends z.ZodType>(definition: Definition<Schema, Context>): Command {
  return { ...definition, onSession: false };
}

/** The dispatcher finds the session: by the `session` field of the input, else from where the caller is. */
export function sessionCommand<Schema extends z.ZodType>(
  definition: Definition<Schema, Context & { session: Session }>,
): Command {
  return { ...definition, onSession: true };
}

export function isOffered(command: Command, frontEnd: FrontEnd): boolean {
  return command.via ? command.via.includes(frontEnd) : frontEnd !== 'bridge';
}

export function suits(command: Command, session: Session | undefined): boolean {
  return !command.agentsOnly || session?.reads !== 'commands';
}

/** The reply of a verb whose effect the thread shows by itself, if there is room for that. Else `text` confirms it. */
export function confirmation({ caller, store }: Context, text: string, data?: unknown): Reply {
  return { text: caller.sessionId && !store.disk.isFull ? '' : text, data };
}

/** For verbs that need the program to react, which a suspended one cannot. */
export function assertNotPaused({ state }: Session): void {
  if (state === 'paused') throw new HeroError('wrong_state', 'The session is paused. `!resume` it first.');
}
