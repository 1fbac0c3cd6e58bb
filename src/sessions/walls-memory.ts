import { z } from 'zod';
import type { SessionRecord } from './record.js';

const memorySchema = z
  .object({ explained: z.array(z.string()), shields: z.record(z.string(), z.number()) })
  .catch(() => ({ explained: [], shields: {} }));

/** The denials that the thread has been told of, and what the session's sandbox covered when it was built. */
type WallsMemory = z.output<typeof memorySchema>;

export function wallsMemoryOf({ store, id }: SessionRecord): WallsMemory {
  return memorySchema.parse(store.cursors.get(`walls:${id}`));
}

export function rememberOfWalls(record: SessionRecord, changes: Partial<WallsMemory>): void {
  record.store.cursors.set(`walls:${record.id}`, { ...wallsMemoryOf(record), ...changes });
}
