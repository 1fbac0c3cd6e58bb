import type { Conversation } from '../../../api/conversation.js';
import type { HoldReason } from '../../../domain/events.js';
import type { Session } from '../../../domain/session.js';
import type { Rendered } from '../render/blocks.js';
import { type Content, type DesiredPart, type Outbox, URGENCY } from '../send/outbox.js';

/** Terminal output in bounded memory: all of it while it fits three messages, then only its two ends. */
export interface Printed {
  /** All of it, or once `head` is set, its end. */
  text: string;
  /** The pages that an excerpt starts with. */
  head?: string[];
  lines: number;
  bytes: number;
}

/** Output with nothing from a user in between. It is shown as up to three messages, edited as it grows. */
export interface OutputRun {
  key: string;
  printed: Printed;
  unfinished: string;
  pages: number;
  fromSeq?: number;
  /** Bytes that came too fast to read, and bytes that the journal has since let go. */
  skipped: number;
  pruned: number;
}

/** How the thread shows the turn in progress. */
export interface TurnView {
  id: string;
  /** When a person last had a hand in it. */
  attendedAt: number;
  /** Whether the thread shows any output or answer of it. */
  spoke?: boolean;
  toldOfProgram?: boolean;
  /** Who gave its prompt, if that was a Slack member. `terminal` if it was typed there. */
  startedBy?: string;
  /** The program that a shell's command runs. */
  program?: string;
  /** The start of the agent's newest message. */
  lastWords?: string;
  /** The titles of the newest steps that failed and have not worked since. */
  failedSteps?: string[];
  /** When someone was last called for a question in words. */
  askedAt?: number;
  /** The ids of the open requests that it waits for. */
  waitsFor?: string[];
  /** How often the progress line has moved down, and since when something has stood below it. */
  moves?: number;
  coveredAt?: number;
  /** The time that the progress line's clock shows. */
  clockAt?: number;
  /** How many messages with a full-screen program's screen were left behind, above a reply. */
  screens?: number;
  /** The last of those, until the program redraws. */
  closedScreen?: { message: Rendered; at: number };
  /** Lines of a draft that a reply left behind in the message above it. The journal has yet to hold them. */
  shownAbove?: string[];
  /** Page counts by message id. */
  streaming: Record<string, number>;
  finishedMessages: string[];
}

/** What a thread must remember from one journal entry to the next. It is stored with the cursor. */
export interface ThreadState {
  /** Keeps the keys of parts apart. */
  serial: number;
  conversation: Conversation;
  turn?: TurnView;
  /** Page counts by message id, for the drafts that the last turn left unfinished. */
  cutShort?: Record<string, number>;
  run?: OutputRun;
  lastOutputSeq: number;
  /** Why the user was last told that input waits. */
  held?: HoldReason;
  dialogClosedAt?: number;
  /** What was typed at the terminal, kept for the turn that it will start. */
  typed?: Pick<TurnView, 'startedBy' | 'program'>;
  chainHead?: string;
}

/** One session's thread, while one entry or draft is applied to it. */
export class Thread {
  constructor(
    readonly session: Session,
    readonly state: ThreadState,
    private readonly outbox: Outbox,
    private readonly traceId?: string,
  ) {}

  newKey(): string {
    this.state.serial += 1;
    return `${this.state.serial}`;
  }

  /** Adds something that will not change. */
  add(content: Content, urgency: number = URGENCY.final): void {
    this.put(this.newKey(), { content, urgency });
  }

  say(message: Rendered, refusesSecret?: boolean): void {
    this.put(this.newKey(), {
      content: { type: 'message', ...message },
      urgency: URGENCY.final,
      refusesSecret,
    });
  }

  attach(name: string, title: string, source: Extract<Content, { type: 'file' }>['source']): void {
    this.add({ type: 'file', name, title, source });
  }

  /** Shows a message that may change again. */
  show(key: string, message: Rendered, graceMs = 0, urgency: number = URGENCY.live): void {
    this.put(key, { content: { type: 'message', ...message }, urgency, graceMs, open: true });
  }

  /** Gives a message its last form. */
  finish(key: string, message: Rendered): void {
    this.put(key, { content: { type: 'message', ...message }, urgency: URGENCY.final });
  }

  /** Shows `pages` in place of the `before` pages that had this key, and returns their number. */
  showPages(key: string, pages: Rendered[], before: number, how: Omit<DesiredPart, 'content'>): number {
    pages.forEach((page, index) => {
      this.put(`${key}:${index}`, { content: { type: 'message', ...page }, isOutput: true, ...how });
    });
    for (let index = pages.length; index < before; index++) this.remove(`${key}:${index}`);
    return pages.length;
  }

  seal(key: string): void {
    this.outbox.seal(this.session.id, key);
  }

  isOpen(key: string): boolean {
    return this.outbox.get(this.session.id, key)?.open ?? false;
  }

  /** What an open message says now. */
  messageAt(key: string): Rendered | undefined {
    const part = this.outbox.get(this.session.id, key);
    return part?.open && part.content.type === 'message'
      ? { text: part.content.text, blocks: part.content.blocks }
      : undefined;
  }

  mayBeShown(key: string): boolean {
    return this.outbox.mayBeShown(this.session.id, key);
  }

  remove(key: string): void {
    this.outbox.remove(this.session.id, key);
  }

  /** Call it for each message below the progress line. A line that is not posted yet is dropped, so that it delays nothing. */
  coverProgress(): void {
    const { turn } = this.state;
    if (!turn) return;
    turn.coveredAt ??= Date.now();
    if (!this.mayBeShown(progressKey(turn))) this.remove(progressKey(turn));
  }

  private put(key: string, part: DesiredPart): void {
    const traceId = this.traceId ?? this.state.conversation.turn?.traceId;
    const isNew = this.outbox.put(this.session.id, key, { ...part, traceId });
    if (isNew && part.content.type !== 'reaction' && !key.startsWith(PROGRESS)) this.coverProgress();
  }
}

const PROGRESS = 'progress:';

export const progressKey = ({ id, moves }: TurnView): string => `${PROGRESS}${id}${moves ? `:${moves}` : ''}`;
