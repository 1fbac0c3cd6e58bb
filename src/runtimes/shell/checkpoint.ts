import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { snapshotSchema } from '../../host/capture/line-terminal.js';
import type { CheckpointFormat } from '../kit/checkpoint.js';
import type { RuntimeContext } from '../kit/runtime.js';

const fedLineSchema = z.object({ digest: z.string(), inputId: z.number().optional() });

const stateSchema = z.object({
  nonce: z.string().regex(/^\w+$/),
  /** Names this launch in its turn ids. */
  launch: z.string(),
  turns: z.number(),
  phase: z.enum([
    /** The rc files are running. */
    'starting',
    /** The shell prints its prompt, or shows a reply. */
    'drawing',
    'prompt',
    /** The shell waits for the rest of a typed command. */
    'more',
    'running',
    /** A command has ended, and the prompt is yet to come. */
    'finished',
  ]),
  turn: z.object({ id: z.string(), interrupted: z.boolean() }).optional(),
  /** The last input that ran as a command, in any launch. */
  lastReply: z.number().optional(),
  /** The last input that was about to be typed into a program. It has a `turnId` until its `input.read` is reported. */
  lastFed: z.object({ inputId: z.number(), launch: z.string(), turnId: z.string().optional() }).optional(),
  /** The lines typed into programs. The shell runs those that a program leaves unread. Release 0.1 stored digests. */
  fedLines: z.array(
    z.preprocess((line) => (typeof line === 'string' ? { digest: line } : line), fedLineSchema),
  ),
});

const checkpointSchema = z.object({
  offset: z.number(),
  snapshot: snapshotSchema.optional(),
  state: stateSchema,
});

export type ShellState = z.output<typeof stateSchema>;
export type Checkpoint = z.output<typeof checkpointSchema>;

export const FORMAT: CheckpointFormat<Checkpoint> = {
  schema: checkpointSchema,
  secret: ['snapshot'],
  upgrade: ({ encryptedSnapshot: text, ...fields }, decrypt) =>
    typeof text === 'string' ? { ...fields, snapshot: decrypt(text) } : fields,
};

/** The checkpoint of a shell that is about to start. It keeps only what decides the fate of an earlier input. */
export function freshCheckpoint(offset: number, earlier?: ShellState): Checkpoint {
  return {
    offset,
    state: {
      nonce: randomBytes(8).toString('hex'),
      launch: randomBytes(4).toString('hex'),
      turns: 0,
      phase: 'starting',
      lastReply: earlier?.lastReply,
      lastFed: earlier?.lastFed,
      fedLines: [],
    },
  };
}

/** All that the shell reads of Hero's is in this folder: its init files, and replies that are about to run. */
export function shellDir(context: RuntimeContext): string {
  return join(context.dir, 'shell');
}
