import { z } from 'zod';
import { sha256 } from '../../domain/digest.js';
import { parseJson } from '../../domain/json.js';
import type { Usage } from '../../domain/session.js';
import type { Lines } from '../../host/files/untrusted-file.js';
import { remember } from '../kit/checkpoint.js';
import { noteFormatChange } from '../kit/format-change.js';
import { type Change, type Conversation, RECENT } from './checkpoint.js';
import { noteHookRecord } from './hook-records.js';
import { firedTaskIn } from './prompt-author.js';
import { dequeueIn, noteDequeue, promptDigest, unwrapPastes } from './prompt-queue.js';
import { titleIn } from './titles.js';
import { endTool, endTurn } from './turns.js';

export const TRANSCRIPT_CHUNK_BYTES = 1024 * 1024;

const tokens = z.number().nonnegative().catch(0);
const usageSchema = z.object({
  input_tokens: tokens,
  cache_creation_input_tokens: tokens,
  cache_read_input_tokens: tokens,
  output_tokens: tokens,
});

const blockSchema = z.object({
  text: z.string().optional(),
  tool_use_id: z.string().optional(),
  is_error: z.boolean().nullish(),
});

const recordSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('queue-operation'),
    operation: z.literal('enqueue'),
    timestamp: z.iso.datetime(),
    content: z.string().nullish(),
  }),
  z.object({
    type: z.literal('assistant'),
    message: z.object({ id: z.string(), usage: usageSchema.nullish() }),
  }),
  z.object({
    type: z.literal('user'),
    promptId: z.string().optional(),
    timestamp: z.string().optional(),
    message: z.object({ content: z.union([z.string(), z.array(blockSchema)]) }),
  }),
]);

const neededSchema = z.object({ type: z.enum(['user', 'assistant']) });

/** Its token counts cover only the last call, so totals come from the transcript. */
export const statusLineSchema = z.object({
  session_id: z.string(),
  model: z.object({ id: z.string().min(1).max(200) }),
  cost: z.object({ total_cost_usd: z.number() }).optional(),
  context_window: z.object({ used_percentage: z.number().nullish() }).optional(),
});

/** Takes from new lines of the transcript what no hook reports: tokens, titles, interrupts, and some queued prompts. */
export function noteTranscript(change: Change, { lines, end }: Lines): void {
  const { conversation } = change.state;
  if (!conversation) return;
  conversation.offset = end;

  for (const line of lines) {
    const dequeue = dequeueIn(line.text);
    if (dequeue) noteDequeue(change, dequeue);
    const given = parseJson(z.unknown(), line.text);
    noteHookRecord(change, given);
    noteTitle(change, conversation, given);
    const firedTask = firedTaskIn(given);
    if (firedTask) remember(change.state.firedTasks, firedTask, RECENT);

    const record = recordSchema.safeParse(given).data;
    if (!record && neededSchema.safeParse(given).success)
      noteFormatChange(change, 'Claude Code', 'a record of its transcript');
    if (record?.type === 'assistant' && record.message.usage)
      addTokens(conversation, record.message.id, record.message.usage);
    if (record?.type === 'queue-operation' && record.content) {
      const digest = promptDigest(unwrapPastes(record.content));
      const queued = change.state.queue.find((prompt) => prompt.digest === digest && !prompt.isRecorded);
      if (queued) queued.isRecorded = true;
    }
    if (record?.type === 'queue-operation' && !record.content) {
      // A prompt typed while the hooks of the one before still run fires its own only when its turn comes, which may
      // be minutes later. Until then the only sign of it is a queue record with no text.
      const newest = change.state.sent.at(-1);
      if (newest?.status === 'unknown' && newest.at <= Date.parse(record.timestamp)) newest.status = 'queued';
    }
    if (record?.type !== 'user') continue;

    conversation.prompted = true;
    conversation.promptId = record.promptId;
    // A fork gives the records that it copies the id of its own first prompt.
    if (Date.parse(record.timestamp ?? '') < (change.state.forkOf?.at ?? 0)) continue;
    const { content } = record.message;
    if (Array.isArray(content) && change.state.turn?.hasGap) {
      for (const { tool_use_id: id, is_error: failed } of content) {
        if (id) endTool(change, id, failed ? 'failed' : 'done');
      }
    }
    const interrupts =
      Array.isArray(content) &&
      content.some((block) => block.text?.startsWith('[Request interrupted by user'));
    if (interrupts && record.promptId === change.state.turn?.promptId)
      endTurn(change, { outcome: 'interrupted' });
  }
}

function noteTitle({ state, emit }: Change, conversation: Conversation, record: unknown): void {
  const found = titleIn(record, conversation.title?.isChosen || state.wasMirrored);
  if (!found) return;
  const digest = sha256(found.title);
  if (digest !== conversation.title?.digest) emit({ kind: 'title', title: found.title });
  conversation.title = { digest, isChosen: found.isChosen };
}

/** Each block of a message is a record of its own, which repeats the whole message's usage. */
function addTokens(conversation: Conversation, id: string, usage: z.output<typeof usageSchema>): void {
  const input = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
  const counted = conversation.lastUsage?.id === id ? conversation.lastUsage : undefined;
  conversation.inputTokens += input - (counted?.input ?? 0);
  conversation.outputTokens += usage.output_tokens - (counted?.output ?? 0);
  conversation.lastUsage = { id, input, output: usage.output_tokens };
}

export function setModel({ state, emit }: Change, model: string): void {
  if (state.model !== model) emit({ kind: 'session.changed', facts: { model } });
  state.model = model;
}

export function noteUsage(change: Change, line: z.output<typeof statusLineSchema> | undefined): void {
  const { state } = change;
  if (!line || line.session_id !== state.conversation?.id) return;
  setModel(change, line.model.id);

  const usage = {
    inputTokens: state.conversation.inputTokens,
    outputTokens: state.conversation.outputTokens,
    contextPercent: line.context_window?.used_percentage ?? 0,
    costUsd: line.cost?.total_cost_usd ?? 0,
  } satisfies Usage;
  if (Object.entries(usage).every(([name, value]) => (state.usage[name] ?? 0) === value)) return;

  state.usage = usage;
  change.emit({ kind: 'session.changed', facts: { usage } });
}
