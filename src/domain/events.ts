import type { Actor } from './actor.js';
import type { ErrorCode } from './errors.js';
import type { ResponseMode, Scope, Settled } from './personal.js';
import type { Answer, Request } from './request.js';
import type { Opaque, SessionData, SessionFacts, SessionId, State } from './session.js';

export type HoldReason = 'starting' | 'paused' | 'request' | 'busy';

/**
 * What a session says. A turn is one shell command or one agent response, and a session has one at a time.
 * Whatever names a turn comes after its `turn.started` and before its `turn.ended`, except that a shell's
 * background jobs print outside any turn.
 */
export type SpeechEvent =
  /** `inputs` are the ids of those that it answers. Entries that an older Hero wrote lack them. */
  | { kind: 'turn.started'; turnId: string; inputs?: number[] }
  | {
      kind: 'turn.ended';
      turnId: string;
      /** `lost`: the runtime went away in mid-turn. A command that exits non-zero is still `done`. */
      outcome: 'done' | 'interrupted' | 'failed' | 'lost';
      exitCode?: number;
      /** For a failed turn: what happened and the way out, in plain words. */
      error?: string;
    }
  /** A prompt or command that someone typed at the terminal or, if `scheduled`, that the agent left for itself. */
  | { kind: 'prompt.typed'; text: string; scheduled?: boolean }
  /** It has asked in words, and waits for a reply: an agent as its turn ends, or a shell's command at a prompt. */
  | { kind: 'reply.awaited'; question: string }
  /** Finished terminal lines, each ending in a newline, with no escape sequences. */
  | { kind: 'output'; turnId?: string; text: string }
  /** Output that came faster than it could be read, and is gone. */
  | { kind: 'output.skipped'; turnId?: string; bytes: number }
  /** One finished message of an agent, in Markdown. It replaces the draft with the same id. */
  | { kind: 'message'; turnId: string; messageId: string; markdown: string }
  /** A tool call. It is reported when it starts and again when it ends, with one id. */
  | {
      kind: 'step';
      turnId: string;
      stepId: string;
      /** One line: "Bash: npm test". */
      title: string;
      status: 'running' | 'done' | 'failed';
      /** The start of the tool's output, with no escape sequences. */
      output?: string;
    }
  /** Follows a turn that changed files. `summary` is one line, in which `backticks` mark code. `diff` takes `turn`. */
  | { kind: 'files.changed'; summary: string; turn?: number }
  /** A file for the thread. `snapshot` names a private, redacted copy, which is kept until the thread has it, or longer for an image. */
  | { kind: 'file'; name: string; title: string; snapshot: string; bytes: number; isImage?: boolean }
  /** Hero's own words to the thread. Plain text in which `backticks` mark code; `block` is shown verbatim. */
  | ({ kind: 'notice'; level: 'info' | 'warning' | 'error'; text: string } & NoticeExtras);

export interface NoticeExtras {
  block?: string;
  link?: { text: string; url: string };
  /** Each runs a verb on the session, as whoever clicks it. */
  buttons?: { label: string; verb: string; input?: Record<string, unknown> }[];
  /** It takes the place of the session's earlier notice with this key. */
  key?: string;
  /** The end of its text, which says how to go on. That and its buttons hold only until the session's state changes. */
  advice?: string;
  /** The verbs whose buttons under earlier notices no longer apply. */
  withdraws?: string[];
  /** It calls the owner, as an error always does. */
  mention?: boolean;
  /** The members whose ids stand in its text, in backticks. A front end may show their names instead. */
  people?: string[];
}

type SessionEvent =
  | { kind: 'session.created'; session: SessionData }
  | { kind: 'session.state'; from: State; to: State; reason?: string }
  | { kind: 'session.changed'; facts: SessionFacts }
  | { kind: 'session.titled'; title: string }
  /** Closed for good. `chainHead` is the journal's hash just before this entry. */
  | { kind: 'session.ended'; chainHead: string };

/**
 * An input is queued, perhaps held, dispatched, and then ends as accepted, refused or uncertain. `source` names
 * the message that brought it.
 */
export type InputEvent =
  | { kind: 'input.queued'; inputId: number; text: string; source?: Opaque; summary?: string }
  /** `isReason`: a denial of the open request would take it along, as its reason. */
  | { kind: 'input.held'; inputId: number; why: HoldReason; isReason?: boolean; source?: Opaque }
  | { kind: 'input.dispatched'; inputId: number }
  /** The running turn has taken it in, and answers it too. */
  | { kind: 'input.joined'; inputId: number; turnId: string }
  /** `program` names the long-running program that got it in place of the shell. */
  | { kind: 'input.accepted'; inputId: number; program?: string; source?: Opaque }
  /** `action` is set for what was no text to deliver, such as `!clear`. `secret`: it was meant for a password prompt. */
  | {
      kind: 'input.refused';
      inputId: number;
      why: string;
      action?: string;
      secret?: boolean;
      source?: Opaque;
    }
  | { kind: 'input.uncertain'; inputId: number; why: string; action?: string; source?: Opaque };

type RequestEvent =
  /** `requestId` is never used twice in one session. */
  | { kind: 'request.opened'; requestId: string; request: Request }
  /** Written before the runtime is told. The entry's actor gave the answer. */
  | { kind: 'request.answered'; requestId: string; answer: Answer }
  /**
   * `answered`: the answer above took effect or, for a dialog, the keys that the entry's actor pressed.
   * `terminal`: someone settled it there first. `expired`: the agent stopped waiting. `unknown`: it was settled
   * in a stretch of time that the database has lost.
   */
  | {
      kind: 'request.closed';
      requestId: string;
      how: 'answered' | 'terminal' | 'withdrawn' | 'expired' | 'unknown';
    };

export type AuditEvent =
  | { kind: 'slack.received'; type: string; channel?: string; ts?: string; text?: string }
  /** A call that changed, or failed to change, something in Slack. */
  | { kind: 'slack.sent'; method: string; channel?: string; ts?: string; error?: string }
  /** A message through the user's own account. The entry's actor wrote it. */
  | { kind: 'personal.received'; channel: string; ts: string; scope: Scope; mode?: ResponseMode }
  | { kind: 'personal.settled'; status: Settled; why?: string }
  | { kind: 'command'; verb: string; input: unknown }
  | { kind: 'command.refused'; verb: string; code: ErrorCode; why: string }
  | { kind: 'daemon'; what: string }
  | { kind: 'schedule'; id: string; what: 'due' | 'done' | 'failed' | 'paused'; detail?: string }
  /** The text of these entries was removed, because it was meant for a password prompt. */
  | { kind: 'journal.erased'; seqs: number[] }
  /** The text of this session's `kinds` entries, up to and including `throughSeq`, was removed. */
  | {
      kind: 'journal.pruned';
      kinds: string[];
      throughSeq: number;
      bytes: number;
      lines: number;
      /** By `seq`, the verb or the answer of each entry that had one. */
      gists?: Record<number, string>;
    };

export type HeroEvent = SpeechEvent | SessionEvent | InputEvent | RequestEvent | AuditEvent;

/** Typed so that a new kind cannot be left out. */
const KINDS: Record<HeroEvent['kind'], true> = {
  'turn.started': true,
  'turn.ended': true,
  'prompt.typed': true,
  'reply.awaited': true,
  output: true,
  'output.skipped': true,
  message: true,
  step: true,
  'files.changed': true,
  file: true,
  notice: true,
  'session.created': true,
  'session.state': true,
  'session.changed': true,
  'session.titled': true,
  'session.ended': true,
  'input.queued': true,
  'input.held': true,
  'input.dispatched': true,
  'input.joined': true,
  'input.accepted': true,
  'input.refused': true,
  'input.uncertain': true,
  'request.opened': true,
  'request.answered': true,
  'request.closed': true,
  'slack.received': true,
  'slack.sent': true,
  'personal.received': true,
  'personal.settled': true,
  command: true,
  'command.refused': true,
  daemon: true,
  schedule: true,
  'journal.erased': true,
  'journal.pruned': true,
};

export const EVENT_KINDS = Object.keys(KINDS);

export type EventOf<Kind extends HeroEvent['kind']> = Extract<HeroEvent, { kind: Kind }>;

/** An event as the journal keeps it: redacted, numbered and chained to the one before. */
export interface Entry<Event extends HeroEvent = HeroEvent> {
  seq: number;
  at: number;
  sessionId?: SessionId;
  actor: Actor;
  traceId?: string;
  event: Event;
}

/** What a session is in the middle of writing. Drafts change often, so they stay out of the journal. */
export type Draft =
  /** Terminal lines that are not finished, such as a progress bar or a prompt for input. */
  | { type: 'tail'; turnId?: string; text: string }
  /** A full-screen program's screen. */
  | { type: 'screen'; turnId?: string; text: string }
  /** An agent's message so far. */
  | { type: 'message'; turnId: string; messageId: string; text: string };

/** A word such as `input` stands for all the kinds that start with it. */
export function kindsNamed(word: string): string[] {
  return EVENT_KINDS.filter((kind) => kind === word || kind.startsWith(`${word}.`));
}

export interface JournalQuery {
  sessionId?: SessionId;
  actor?: string;
  via?: Actor['via'];
  traceId?: string;
  kinds?: string[];
  /** Entries with a higher `seq`. */
  after?: number;
  /** Entries with a lower `seq`. */
  before?: number;
  /** Times in milliseconds, both inclusive. */
  since?: number;
  until?: number;
  /** 200 by default. An `output` entry can hold 256 KB, so read in pages. */
  limit?: number;
  newestFirst?: boolean;
}

/** What is left of an event after retention. `gist` is its verb or answer, if it had one. */
interface PrunedEvent {
  kind: string;
  pruned: true;
  gist?: string;
  /** Its text is there, but is not what Hero wrote: it cannot be read as an event. */
  damaged?: true;
}

export type AuditEntry = Omit<Entry, 'event'> & { event: HeroEvent | PrunedEvent };

/** The kinds that hold what people, agents and programs wrote. Retention removes their text. */
export const TEXT_KINDS: HeroEvent['kind'][] = [
  ...([
    'prompt.typed',
    'output',
    'message',
    'step',
    'files.changed',
    'file',
    'notice',
    'input.queued',
    'reply.awaited',
    'session.titled',
  ] as const),
  ...([
    'request.opened',
    'request.answered',
    'slack.received',
    'command',
    'command.refused',
    'schedule',
  ] as const),
];

/** The kinds that hold an input's text. */
export const INPUT_TEXT_KINDS: HeroEvent['kind'][] = ['slack.received', 'command', 'input.queued'];

/** The kinds that only the audit trail shows. */
export const AUDIT_ONLY_KINDS = EVENT_KINDS.filter((kind) =>
  /^(slack|personal)\.|^(daemon|schedule)$/.test(kind),
);
