import { z } from 'zod';
import type { Store } from '../store/store.js';

const NAME = 'supervisor-limits';

const limitsSchema = z.object({
  idleStopHours: z.number(),
  endStoppedDays: z.number().default(0),
  archiveAfterHours: z.number(),
  retentionDays: z.number(),
});

export type Limits = z.output<typeof limitsSchema>;

/** `hero supervise` reads no settings file, so the daemon leaves its limits where a later pass finds them. */
export function storeLimits(store: Store, limits: Limits): void {
  store.cursors.set(NAME, limitsSchema.parse(limits));
}

export function storedLimits(store: Store): Limits | undefined {
  return limitsSchema.safeParse(store.cursors.get(NAME)).data;
}
