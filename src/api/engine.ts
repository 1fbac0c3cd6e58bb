import type { Actor, FrontEnd } from '../domain/actor.js';
import { HeroError } from '../domain/errors.js';
import type { MessageRef } from '../domain/events.js';
import type { Session, SessionId } from '../domain/session.js';
import type { QuotedMessage } from '../policy/untrusted.js';

/** For front ends that take commands over HTTP: ten times the longest input. */
export const MAX_BODY_BYTES = 4 * 1024 * 1024;

/** A file that came with a message. */
export interface Attachment {
  name: string;
  /** In bytes, as far as the front end knows. */
  size?: number;
  /** Fails with a `HeroError`. What it gave until then is not the file. */
  read(): AsyncIterable<Uint8Array>;
}

/** Who gives a command, and from where. */
export interface Caller {
  actor: Actor & { via: FrontEnd };
  /** See `Cause`. A front end that repeats a command after a crash gives the same trail. */
  trail: string;
  /** The Slack channel that it was given in. */
  channel?: string;
  /** The thread in that channel that a new session takes as its own. Without it, the card starts a thread. */
  threadTs?: string;
  /** The session in whose thread or page it was given. */
  sessionId?: SessionId;
  /** The Slack message that holds it. */
  source?: MessageRef;
  /** The files of that message, if it has any. */
  attachments?: Attachment[];
  /** Fetches what was written before that message, when it is a reply in someone's thread. */
  readEarlier?(): Promise<QuotedMessage[]>;
  /** When it was written, if that may be long ago. Old input asks before it runs. */
  sentAt?: number;
  /** Why it may have been carried out before, as a sentence. Its text then asks before it runs; a verb is refused. */
  doubt?: string;
  /** The front end took a credential out of the text before it stored it. */
  heldCredential?: boolean;
}

export interface Reply {
  /** Plain text in which `backticks` mark code. Empty when the thread shows the effect by itself. */
  text: string;
  /** Shown verbatim, in a fixed-width font. */
  block?: string;
  /** The same for programs, as JSON. */
  data?: unknown;
  /** The answer as a file, for a front end that has no thread to put it in. */
  file?: { name: string; base64: string };
}

/** The command names no session, and several could be meant. */
export class AmbiguousSession extends HeroError {
  constructor(readonly choices: Session[]) {
    super('ambiguous', `Name the session: ${choices.map(({ id }) => `\`${id}\``).join(', ')}.`);
  }
}

/**
 * All that a front end can do. Each call is authorised and audited, and every failure is a `HeroError`, with
 * the code `not_allowed` for a refusal and `storage` when nothing could be stored.
 */
export interface Gateway {
  /** Runs a verb with structured input, such as `run('answer', { session, request, answer }, caller)`. */
  run(verb: string, input: unknown, caller: Caller): Promise<Reply>;
  /** Runs a typed command, such as `start shell api`. An empty line asks for help. */
  runLine(line: string, caller: Caller): Promise<Reply>;
  /** Whether a typed command needs no room on the disk. */
  worksOnFullDisk(line: string): boolean;
  /** Takes a reply in a session's thread: a `!command`, or else input. Input is stored when this resolves. */
  say(text: string, caller: Caller & { sessionId: SessionId }): Promise<Reply>;
}
