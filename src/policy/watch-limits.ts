// How many sessions one watch may start.

import { DAY_MS } from '../domain/time.js';

/** A storm starts a few. The daily limit also ends a slow exchange with another bot, since a skip posts nothing new. */
const LIMITS = [
  { starts: 3, withinMs: 10 * 60_000, words: '3 in 10 minutes' },
  { starts: 20, withinMs: DAY_MS, words: '20 a day' },
];

interface Start {
  at: number;
}

/** The starts that still count towards a limit. Those that seem to lie ahead do too, as after the clock was set back. */
export function recentStarts<Each extends Start>(starts: Each[], now: number, withinMs = DAY_MS): Each[] {
  return starts.filter(({ at }) => Math.abs(now - at) < withinMs);
}

/** The limit that leaves no start now, in words. */
export function limitReached(starts: Start[], now: number): string | undefined {
  return LIMITS.find((limit) => recentStarts(starts, now, limit.withinMs).length >= limit.starts)?.words;
}
