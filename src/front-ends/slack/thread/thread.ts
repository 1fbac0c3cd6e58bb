import type { Actor } from '../../../domain/actor.js';
import type { HoldReason } from '../../../domain/events.js';
import type { Answer } from '../../../domain/request.js';
import type { Session } from '../../../domain/session.js';
import type { Rendered } from '../render/blocks.js';
import type { Progress } from '../render/notice.js';
import { type Content, type Outbox, URGENCY } from '../send/outbox.js';
import type { Printed } from './output.js';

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

export interface Turn {
  id: string;
  startedAt: number;
  /** When a person last had a hand in it. */
  attendedAt: number;
  trail?: string;
  /** Whether the thread shows any output or answer of it. */
  spoke?: boolean;
  toldOfProgram?: boolean;
  /** How many messages with a full-screen program's screen were left behind, above a reply. */
  screens?: number;
  /** Lines of a draft that a reply left behind in the message above it. The journal has yet to tell them. */
  shownAbove?: string[];
  progress?: Progress;
  /** Titles by step id. */
  runningSteps: Record<string, string>;
  /** Page counts by message id. */
  streaming: Record<string, number>;
  finishedMessages: string[];
}

/** What a thread must remember from one journal entry to the next. It is stored with the cursor. */
export interface ThreadState {
  /** Keeps the keys of parts apart. */
  serial: number;
  turn?: Turn;
  run?: OutputRun;
  lastOutputSeq: number;
  /** The id of the newest input, until it is dispatched or refused. */
  lastWaiting?: number;
  /** The id of the input that was last dispatched. */
  dispatched?: number;
  /** By input id, the entry that queued each input that is quoted only once it is delivered. */
  unquoted?: Record<number, number>;
  /** Why the user was last told that input waits. */
  held?: HoldReason;
  requests: Record<string, { seq: number; given?: { answer: Answer; by: Actor } }>;
  dialogClosedAt?: number;
  /** The trail of the input that was last dispatched, until a turn takes it. */
  nextTrail?: string;
}

export function newThreadState(): ThreadState {
  return { serial: 0, lastOutputSeq: 0, requests: {} };
}

/** One session's thread, while one entry or draft is applied to it. */
export class Thread {
  constructor(
    readonly session: Session,
    readonly state: ThreadState,
    private readonly outbox: Outbox,
    private readonly trail?: string,
  ) {}

  newKey(): string {
    this.state.serial += 1;
    return `${this.state.serial}`;
  }

  /** Adds something that will not change. */
  add(content: Content, urgency: number = URGENCY.final): void {
    this.outbox.put(this.session.id, this.newKey(), { content, urgency, trail: this.cause });
  }

  say(message: Rendered, refusesSecret?: boolean): void {
    const content = { type: 'message' as const, ...message };
    this.outbox.put(this.session.id, this.newKey(), {
      content,
      urgency: URGENCY.final,
      trail: this.cause,
      refusesSecret,
    });
  }

  attach(name: string, title: string, source: Extract<Content, { type: 'file' }>['source']): void {
    this.add({ type: 'file', name, title, source });
  }

  /** Shows a message that may change again. */
  show(key: string, message: Rendered, graceMs = 0, urgency: number = URGENCY.live): void {
    const content = { type: 'message' as const, ...message };
    this.outbox.put(this.session.id, key, { content, urgency, graceMs, open: true, trail: this.cause });
  }

  /** Gives a message its last form. */
  finish(key: string, message: Rendered): void {
    const content = { type: 'message' as const, ...message };
    this.outbox.put(this.session.id, key, { content, urgency: URGENCY.final, trail: this.cause });
  }

  /** Shows `pages` in place of the `before` pages that had this key, and returns their number. */
  showPages(key: string, pages: Rendered[], before: number, how: 'final' | { graceMs: number }): number {
    pages.forEach((page, index) => {
      if (how === 'final') this.finish(`${key}:${index}`, page);
      else this.show(`${key}:${index}`, page, how.graceMs);
    });
    for (let index = pages.length; index < before; index++)
      this.outbox.remove(this.session.id, `${key}:${index}`);
    return pages.length;
  }

  seal(key: string): void {
    this.outbox.seal(this.session.id, key);
  }

  isOpen(key: string): boolean {
    return this.outbox.get(this.session.id, key)?.open ?? false;
  }

  mayBeShown(key: string): boolean {
    return this.outbox.mayBeShown(this.session.id, key);
  }

  dropIfUnsent(key: string): void {
    if (!this.mayBeShown(key)) this.outbox.remove(this.session.id, key);
  }

  private get cause(): string | undefined {
    return this.trail ?? this.state.turn?.trail;
  }
}
