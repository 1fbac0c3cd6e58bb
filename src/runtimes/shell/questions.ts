import { tailOf } from '../../domain/text.js';
import type { TurnTracker } from './turn-tracker.js';

/** A line that has stood this long is a question, and not one whose end is still to be printed. */
const STEADY_MS = 1500;
const LINE_CHARACTERS = 300;

const ASKS = [
  /[?:]\s*$/,
  /\by(es)?\s*[/,|]\s*no?\b/i,
  /\?\s*[[(][^\])]*[\])]\s*$/,
  /:\s*\([^)]*\)\s*$/,
  /\b(press|hit) (enter|return|any key)\b/i,
];

/** Whether an open line asks something, as `Continue? [y/N]` or `Password:` does. A REPL's `>>>` does not. */
export function isQuestion(line: string): boolean {
  return /\p{L}/u.test(line) && ASKS.some((pattern) => pattern.test(line));
}

/** Reports when a running command has stopped at a question, and when it has gone on by itself. */
export class QuestionWatcher {
  private timer?: NodeJS.Timeout;
  private stopped = false;

  /** `save` stores what was added to the tracker's batch. */
  constructor(
    private readonly tracker: TurnTracker,
    private isAsking = false,
    private readonly save: () => void,
  ) {}

  /** Call it when the terminal has changed. */
  look(): void {
    clearTimeout(this.timer);
    if (!this.tracker.state.turn) this.isAsking = false;
    else if (!this.stopped) this.timer = setTimeout(() => this.report(), this.isAsking ? 0 : STEADY_MS);
  }

  /** A reply is about to be typed, so the same question may be asked anew. */
  answered(): void {
    this.isAsking = false;
    this.look();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private report(): void {
    const { state, terminal, batch } = this.tracker;
    const isOpenLine = state.phase === 'running' && terminal.invitesInput && !terminal.isFullScreen;
    const line = isOpenLine ? (terminal.view().text.split('\n').at(-1) ?? '') : '';
    if (isQuestion(tailOf(line, LINE_CHARACTERS)) === this.isAsking) return;
    this.isAsking = !this.isAsking;
    if (this.isAsking) batch.add({ kind: 'reply.awaited', question: line });
    else batch.add({ kind: 'session.changed', facts: { awaitsReply: false } });
    this.save();
  }
}
