import ms from 'ms';
import type { Caller } from './gateway.js';

/** After this long, the sender may have moved on, or done the thing another way. */
const STALE_AFTER_MS = 10 * 60_000;

export function isStale({ sentAt }: Caller): boolean {
  return sentAt !== undefined && Date.now() - sentAt > STALE_AFTER_MS;
}

export function staleCaution(caller: Caller): string | undefined {
  if (!isStale(caller)) return undefined;
  const age = ms(Date.now() - (caller.sentAt ?? 0), { long: true });
  return `This was sent ${age} ago, while Hero was offline. It has not run.`;
}
