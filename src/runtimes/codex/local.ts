import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { codeOf } from '../../domain/errors.js';
import { formatChangeInWords } from '../kit/format-change.js';
import { errorInWords } from '../kit/plain-words.js';
import type { LocalConversations, LocalEvent, Reading } from '../kit/runtime.js';
import { emptyState, type State } from './checkpoint.js';
import { CLIENT_NAME } from './connection.js';
import { type Item, item, partsSchema, text, textOf } from './protocol.js';
import { stepOf } from './steps.js';
import { titleOf } from './titles.js';

const heldSchema = z.object({ threadId: z.string() });

export const codexLocal: LocalConversations = {
  root: (env) => join(codexFolderOf(env), 'sessions'),

  // Year, month and day. A resumed thread goes on in the file of the day that it began.
  mayHold: (names) => names.length <= 3 && names.every((name) => /^\d+$/.test(name)),

  idOf: (fileName) => /^rollout-[\dT-]{19}-([\da-f-]{36}).*\.jsonl$/.exec(fileName)?.[1],
  read: readRecord,

  titleOf,
  isOpen,

  checkpointFor: ({ id }): State => ({ ...emptyState(), localThreadId: id }),

  idIn: (checkpoint) => heldSchema.safeParse(checkpoint).data?.threadId,
};

/** A killed Codex leaves its lock file behind. Only Linux lists the files that are really locked. */
async function isOpen(id: string, env: Record<string, string>): Promise<boolean> {
  try {
    const lock = join(codexFolderOf(env), 'thread-writer-locks', `${id}.lock`);
    const { ino } = await stat(lock, { bigint: true });
    const locks = await readFile('/proc/locks', 'utf8').catch(() => undefined);
    return locks?.includes(`:${ino} `) ?? true;
  } catch (error) {
    return codeOf(error) !== 'ENOENT';
  }
}

// What the records of a rollout file mean, for a thread that no app-server of Hero's holds.

const itemSchema = z.discriminatedUnion('type', [
  item('UserMessage', { content: partsSchema }),
  item('AgentMessage', { content: partsSchema }),
  item('Plan', { text: z.string() }),
  item('CommandExecution', { command: z.array(z.string()), source: text, aggregated_output: text }),
  item('FileChange', { changes: z.record(z.string(), z.object({ type: z.string() })) }),
  item('McpToolCall', { server: z.string(), tool: z.string() }),
  item('WebSearch', { query: text }),
]);
type RolloutItem = z.output<typeof itemSchema>;

const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('task_started') }),
  z.object({ type: z.literal('item_completed'), turn_id: z.string(), item: itemSchema }),
  z.object({ type: z.literal('task_complete'), error: z.object({ message: z.string() }).nullish() }),
  z.object({ type: z.literal('turn_aborted') }),
]);

const metaSchema = z.object({
  id: z.string(),
  cwd: z.string(),
  originator: text,
  /** An object for a sub-agent. */
  source: z.unknown().optional(),
  thread_source: text,
  forked_from_id: text,
});

function line<Type extends string, Payload extends z.ZodType>(type: Type, payload: Payload) {
  return z.object({ type: z.literal(type), timestamp: z.iso.datetime(), payload });
}

const recordSchema = z.discriminatedUnion('type', [
  line('session_meta', metaSchema),
  line('turn_context', z.object({ cwd: z.string() })),
  line('event_msg', eventSchema),
]);

const messageSchema = line(
  'event_msg',
  z.object({ item: z.object({ type: z.enum(['UserMessage', 'AgentMessage']) }) }),
);

const memorySchema = z.object({
  threadId: z.string(),
  cwd: z.string(),
  isUsers: z.boolean(),
  /** Release 0.1 did not note this. */
  mayBeFork: z.boolean().default(true),
  hasChangedFormat: z.boolean().optional(),
});
type Memory = z.output<typeof memorySchema>;

export function readRecord(given: unknown, stored: unknown): Reading | undefined {
  const record = recordSchema.safeParse(given).data;
  const memory = memorySchema.safeParse(stored).data;
  if (!record) return memory?.isUsers ? readChanged(given, memory) : undefined;
  const at = Date.parse(record.timestamp);

  if (record.type === 'session_meta') return { at, events: [], memory: memory ?? memoryOf(record.payload) };
  if (!memory?.isUsers) return undefined;
  if (record.type === 'turn_context') return { at, events: [], memory: { ...memory, ...record.payload } };
  return { at, events: eventsOf(record.payload, memory), memory };
}

/** Says, once, that a message did not parse. */
function readChanged(given: unknown, memory: Memory): Reading | undefined {
  const record = memory.hasChangedFormat ? undefined : messageSchema.safeParse(given).data;
  if (!record) return undefined;
  const events: LocalEvent[] = [
    { type: 'warning', text: formatChangeInWords('Codex', 'a record of its transcript') },
  ];
  return { at: Date.parse(record.timestamp), events, memory: { ...memory, hasChangedFormat: true } };
}

function memoryOf(meta: z.output<typeof metaSchema>): Memory {
  const { id, cwd, originator, source, thread_source } = meta;
  const isUsers =
    originator !== CLIENT_NAME && typeof source !== 'object' && (thread_source ?? 'user') === 'user';
  return { threadId: id, cwd, isUsers, mayBeFork: Boolean(meta.forked_from_id) };
}

function eventsOf(event: z.output<typeof eventSchema>, memory: Memory): LocalEvent[] {
  switch (event.type) {
    case 'task_started':
      // A turn that is still open now was left by a process that was killed.
      return [{ type: 'end', outcome: 'lost' }];
    case 'item_completed':
      return fromItem(event.item, event.turn_id, memory);
    case 'turn_aborted':
      return [{ type: 'end', outcome: 'interrupted' }];
    case 'task_complete':
      return event.error
        ? [
            {
              type: 'end',
              outcome: 'failed',
              error: `Codex said: ${errorInWords(stripAnsi(event.error.message))}`,
            },
          ]
        : [{ type: 'end', outcome: 'done' }];
  }
}

function fromItem(found: RolloutItem, turnId: string, { threadId, cwd, mayBeFork }: Memory): LocalEvent[] {
  const { id } = found;
  const step = (shape: Item): LocalEvent[] => {
    const status = (found.status ?? 'completed') === 'completed' ? 'done' : 'failed';
    return [{ type: 'step', id, status, ...stepOf(shape, cwd) }];
  };

  switch (found.type) {
    case 'UserMessage':
      // Ids sort by time, so a fork's turn that is older than the fork came with it.
      return [
        { type: 'prompt', text: textOf(found.content), cwd, inherited: mayBeFork && turnId < threadId },
      ];
    case 'AgentMessage':
      return [{ type: 'message', id, markdown: textOf(found.content) }];
    case 'Plan':
      return [{ type: 'message', id, markdown: found.text }];
    case 'CommandExecution': {
      if (found.source === 'user_shell') return [];
      const command = quote(found.command);
      return step({ type: 'commandExecution', id, command, aggregatedOutput: found.aggregated_output });
    }
    case 'FileChange': {
      const changes = Object.entries(found.changes).map(([path, kind]) => ({ path, kind, diff: '' }));
      return step({ type: 'fileChange', id, changes });
    }
    case 'McpToolCall':
      return step({ ...found, type: 'mcpToolCall' });
    case 'WebSearch':
      return step({ ...found, type: 'webSearch' });
  }
}
