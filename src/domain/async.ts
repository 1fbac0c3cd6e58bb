import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';

/** Runs one job whenever it is asked to, never twice at once. Requests made during a run share the next run. */
export class SerialJob {
  private running?: Promise<void>;
  private again = false;

  constructor(
    private readonly job: () => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Resolves after a run that began later than this call. Never rejects. */
  request(): Promise<void> {
    this.again = true;
    this.running ??= this.drain();
    return this.running;
  }

  async idle(): Promise<void> {
    await this.running;
  }

  private async drain(): Promise<void> {
    // The caller may be inside a transaction, which has to commit first.
    await undefined;
    while (this.again) {
      this.again = false;
      await this.job().catch(this.onError);
    }
    this.running = undefined;
  }
}

/** Work that never overlaps itself. Unlike a `SerialJob`, it tells each caller how their own run went. */
export class SharedRun {
  private readonly inTurn = pLimit(1);
  private next?: Promise<void>;

  constructor(private readonly work: () => Promise<void>) {}

  /** Settles as a run that begins after this call does. Callers share a run that has yet to begin. */
  request(): Promise<void> {
    this.next ??= this.inTurn(() => {
      this.next = undefined;
      return this.work();
    });
    return this.next;
  }

  idle(): Promise<void> {
    return this.inTurn(() => {});
  }
}

/** The wait until a stored time that was at most `longestMs` ahead. Any longer, and the clock has been set back. */
export function msUntil(time: number, longestMs: number): number {
  const wait = time - Date.now();
  return wait > 0 && wait <= longestMs ? wait : 0;
}

/** Aborts after `ms`, or when `signal` does. */
export function timeoutSignal(ms: number, signal?: AbortSignal): AbortSignal {
  const timeout = AbortSignal.timeout(ms);
  // Node 20 garbage-collects a timeout that only `any` refers to, and it never fires. A listener keeps it alive.
  timeout.addEventListener('abort', () => {}, { once: true });
  return signal ? AbortSignal.any([timeout, signal]) : timeout;
}

export function succeeds(call: Promise<unknown>): Promise<boolean> {
  return call.then(
    () => true,
    () => false,
  );
}

/** Waits for `work`, but no longer than `ms`. */
export async function withDeadline(work: Promise<unknown> | undefined, ms: number): Promise<void> {
  // Aborting a promised timer would build two errors, for each session at each heartbeat.
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  await Promise.race([work, deadline]).finally(() => clearTimeout(timer));
}

/** Calls `isDone` until it gives true. False if the time ran out first. */
export async function pollUntil(
  isDone: () => boolean | Promise<boolean>,
  timeoutMs: number,
  intervalMs: number,
): Promise<boolean> {
  for (const deadline = performance.now() + timeoutMs; !(await isDone()); await delay(intervalMs)) {
    if (performance.now() > deadline) return false;
  }
  return true;
}
