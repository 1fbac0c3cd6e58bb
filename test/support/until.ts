import { setTimeout as delay } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and returns it. `what` names it when the deadline passes. */
export async function until(what, probe, timeoutMs = 30_000, intervalMs = 15) {
  const startedAt = Date.now();
  for (;;) {
    const found = await probe();
    if (found) return found;
    const waited = Date.now() - startedAt;
    if (waited > timeoutMs)
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? what() : what}`);
    // A long wait polls less often, which leaves the processor to the programs that it waits for.
    await delay(Math.max(intervalMs, Math.min(waited / 8, 120)));
  }
}
