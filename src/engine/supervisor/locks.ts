// The daemon's lock is only ever taken by someone who holds a second lock, the gate. A pass keeps the gate
// for as long as it runs, and a daemon lets go at once. So whoever has the gate and finds the daemon's lock
// held knows that a daemon holds it, and not a pass.
import { setTimeout as delay } from 'node:timers/promises';
import type { Paths } from '../../config/settings.js';
import { HeroError } from '../../domain/errors.js';
import { tryLock } from '../../store/database.js';

/** Long enough for another command's glance at the lock, and for a killed daemon to be gone. */
const LOCK_WAIT_MS = 500;
const GATE_WAIT_MS = 10 * 60_000;
const GATE_POLL_MS = 50;

type Unlock = () => void;

/** Waits for a pass that is under way, and calls `onWait` once. Nothing if a daemon runs. */
export async function lockForDaemon(paths: Paths, onWait: () => void): Promise<Unlock | undefined> {
  const leave = await enterGate(paths, onWait);
  try {
    return tryLock(paths.lock, LOCK_WAIT_MS);
  } finally {
    leave();
  }
}

/** Runs `work` while no daemon runs or can start. Nothing if one runs already. */
export async function withoutDaemon<Result>(
  paths: Paths,
  work: () => Promise<Result>,
): Promise<Result | undefined> {
  const leave = await enterGate(paths);
  let unlock: Unlock | undefined;
  try {
    unlock = tryLock(paths.lock, LOCK_WAIT_MS);
    return unlock && (await work());
  } finally {
    unlock?.();
    leave();
  }
}

async function enterGate(paths: Paths, onWait?: () => void): Promise<Unlock> {
  const deadline = Date.now() + GATE_WAIT_MS;
  for (let tries = 1; Date.now() < deadline; tries++) {
    const leave = tryLock(`${paths.lock}-gate`);
    if (leave) return leave;
    if (tries === 1) onWait?.();
    // Random, since two who try in the same instant may both be refused.
    await delay(GATE_POLL_MS * (1 + Math.random()));
  }
  throw new HeroError(
    'unavailable',
    `A \`hero supervise\` for ${paths.home} does not finish. End that process.`,
  );
}
