import { EventEmitter, once } from 'node:events';
import { lastFilledLines } from '../../domain/text.js';
import type { Pane } from '../../host/tmux/panes.js';

/** Lets callers wait for a state without polling. Its owner calls `notify` after each change. */
export class Condition {
  private readonly changes = new EventEmitter();

  notify(): void {
    this.changes.emit('change');
  }

  /** Resolves once `isDone` gives true, or the time has run out. */
  async wait(isDone: () => boolean, timeoutMs?: number): Promise<void> {
    const deadline = new AbortController();
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => deadline.abort(), timeoutMs);
    while (!isDone() && !deadline.signal.aborted)
      await once(this.changes, 'change', { signal: deadline.signal }).catch(() => {});
    clearTimeout(timer);
  }
}

/** Keeps the exit code of a pane's program until the driver has read the rest, and can report the exit. */
export class ExitWatcher {
  code?: number;
  readonly stop: () => void;

  constructor(
    readonly pane: Pane,
    onExit: (code: number) => void = () => {},
  ) {
    this.stop = pane.onExit((code) => {
      this.code = code;
      onExit(code);
    });
  }

  /** The end of the screen, which may say why the program has exited. */
  async lastLines(count: number, history = 0): Promise<string | undefined> {
    const screen = await this.pane.screen({ history }).catch(() => '');
    return lastFilledLines(screen, count) || undefined;
  }
}
