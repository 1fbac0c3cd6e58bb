import { setTimeout as delay } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and returns it. `what` names it when the deadline passes. */
export async function until(what, probe, timeoutMs = 30_000, intervalMs = 15) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (Date.now() > deadline)
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? what() : what}`);
    await delay(intervalMs);
  }
}
