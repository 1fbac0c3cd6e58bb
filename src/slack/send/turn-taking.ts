import { msUntil } from '../../domain/time.js';

/** Each level of urgency is worth this much waiting, so the urgent goes first and nothing waits for ever. */
const LEVEL_MS = 20_000;

/** No part and no retry is put off for longer. */
export const LONGEST_WAIT_MS = 61_000;

interface Waiter {
  urgency: number;
  since: number;
  dueAt: number;
}

/** Lower goes first. Waiting counts from when the lane was last served, so a long queue earns no extra turns. */
export function rankOf({ urgency, since }: Waiter, servedAt = 0): number {
  return Math.max(since, servedAt) + urgency * LEVEL_MS;
}

/** The best ranked of those that are due, else the next to be due. */
export function mostPressing<Item extends Waiter>(items: Item[]): Item | undefined {
  const wait = ({ dueAt }: Item): number => msUntil(dueAt, LONGEST_WAIT_MS);
  return items.toSorted((a, b) => wait(a) - wait(b) || rankOf(a) - rankOf(b))[0];
}
