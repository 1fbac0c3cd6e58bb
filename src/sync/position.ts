import { z } from 'zod';
import type { Store } from '../store/store.js';

const positionSchema = z.object({
  offset: z.number().default(0),
  /** The runtime's, from one line to the next. */
  memory: z.unknown().optional(),
  /** When the newest line that was shown was written. */
  shownAt: z.number().default(0),
  /** Lines up to this time are passed over. Set when a file is rewritten, and so read again from its start. */
  floor: z.number().default(0),
  /** The session that last mirrored it. */
  sessionId: z.string().optional(),
  /** Whether the newest prompt was shown. What follows one that was not is not shown either. */
  showing: z.boolean().default(false),
  /** The redacted titles of unfinished steps, by id. */
  steps: z.record(z.string(), z.string()).default({}),
});

/** How far a transcript has been read. It is stored in the transaction that journals what was read. */
export type Position = z.output<typeof positionSchema>;

export function positionIn({ cursors }: Store, transcript: string): Position {
  return positionSchema.parse(cursors.get(`transcript:${transcript}`) ?? {});
}

export function savePosition({ cursors }: Store, transcript: string, position: Position): void {
  cursors.set(`transcript:${transcript}`, position);
}
