import type { PromiseWithChild } from 'node:child_process';
import { Socket } from 'node:net';

/** A reply to an agent takes two: one looks at the screen, and one types. */
const KEPT = 2;
/** After the first is taken. By then a quick reply has been dealt with, and need not share the processor. */
const REFILL_MS = 150;

export type Launched = PromiseWithChild<{ stdout: string }>;

/** Processes that are started ahead of need, and wait on their input. Starting one is most of a tmux call's time. */
export class Spares {
  private readonly waiting = new Set<Launched>();
  private refill?: NodeJS.Timeout;

  constructor(private readonly launch: () => Launched) {}

  /** It does not keep Node running: the caller's deadline has to. */
  take(): Launched {
    const [spare = this.launch()] = this.waiting;
    this.waiting.delete(spare);
    this.refill ??= setTimeout(() => this.fill(), REFILL_MS).unref();
    return spare;
  }

  private fill(): void {
    this.refill = undefined;
    try {
      while (this.waiting.size < KEPT) this.keep(this.launch());
    } catch {
      // The machine is out of memory or descriptors. Whoever needs a process next hears of it.
    }
  }

  private keep(spare: Launched): void {
    const drop = () => this.waiting.delete(spare);
    spare.then(drop, drop);
    // When Hero exits, their input ends, and so do they.
    spare.child.unref();
    for (const stream of spare.child.stdio) if (stream instanceof Socket) stream.unref();
    this.waiting.add(spare);
  }
}
