// What the records of a transcript mean, for a conversation that has none of Hero's hooks.
import { z } from 'zod';
import type { LocalEvent, Reading } from '../kit/local.js';
import { unwrapPastes } from './prose.js';
import { stepOutput, stepTitle } from './steps.js';

/** What Claude Code writes in the user's name: its own commands, their output, and news of background work. */
const NOT_A_PROMPT =
  /^<(command-name|local-command-\w+|bash-\w+|system-reminder|task-notification|teammate-message|cross-session-message|channel)[\s>]/;
const SKILL =
  /^<command-message>.*?<command-name>(.*?)<\/command-name>(?:\s*<command-args>(.*)<\/command-args>)?/s;
/** Programs built on the Agent SDK. `claude -p` is `sdk-cli`. */
const EMBEDDED = /^sdk-(?!cli$)/;

const blockSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image') }),
  z.object({
    type: z.literal('tool_use'),
    id: z.string(),
    name: z.string(),
    input: z.record(z.string(), z.unknown()),
  }),
  z.object({
    type: z.literal('tool_result'),
    tool_use_id: z.string(),
    content: z.unknown().optional(),
    is_error: z.boolean().nullish(),
  }),
]);
type Block = z.output<typeof blockSchema>;

const contentSchema = z.union([
  z.string().transform((text): Block[] => [{ type: 'text', text }]),
  z
    .array(z.unknown())
    .transform((blocks) => blocks.flatMap((each) => blockSchema.safeParse(each).data ?? [])),
]);
const originSchema = z.object({ kind: z.string() }).nullish();

const common = z.object({
  uuid: z.string(),
  timestamp: z.iso.datetime(),
  cwd: z.string(),
  gitBranch: z.string().nullish(),
  entrypoint: z.string().default('cli'),
  isSidechain: z.boolean().optional(),
  isMeta: z.boolean().optional(),
  forkedFrom: z.unknown().optional(),
});

const recordSchema = z.discriminatedUnion('type', [
  common.extend({
    type: z.literal('user'),
    message: z.object({ content: contentSchema }),
    origin: originSchema,
    isCompactSummary: z.boolean().optional(),
    promptId: z.string().optional(),
    turnPromptId: z.string().optional(),
  }),
  common.extend({
    type: z.literal('assistant'),
    message: z.object({ content: contentSchema, model: z.string(), stop_reason: z.string().nullish() }),
    isApiErrorMessage: z.boolean().optional(),
  }),
  common.extend({
    type: z.literal('attachment'),
    attachment: z.object({ type: z.literal('queued_command'), prompt: contentSchema, origin: originSchema }),
  }),
  common.extend({ type: z.literal('system'), subtype: z.literal('turn_duration') }),
]);
type TranscriptRecord = z.output<typeof recordSchema>;
type RecordOf<Type> = Extract<TranscriptRecord, { type: Type }>;

/** Its memory is the folder that the conversation began in. A record's own `cwd` follows the agent's `cd`. */
export function readRecord(given: unknown, memory: unknown): Reading | undefined {
  const record = recordSchema.safeParse(given).data;
  if (!record || record.isSidechain || record.isMeta || EMBEDDED.test(record.entrypoint)) return undefined;
  const cwd = typeof memory === 'string' ? memory : record.cwd;
  return { at: Date.parse(record.timestamp), events: eventsOf(record, cwd), memory: cwd };
}

function eventsOf(record: TranscriptRecord, cwd: string): LocalEvent[] {
  switch (record.type) {
    case 'user':
      return record.isCompactSummary ? [] : fromUser(record, cwd);
    case 'assistant':
      return fromAssistant(record, cwd);
    case 'attachment':
      // It joined a running turn, so it is never the first of a conversation's own prompts.
      return promptOf(record, record.attachment.prompt, record.attachment.origin, { cwd, inherited: true });
    case 'system':
      return [{ type: 'end', outcome: 'done' }];
  }
}

function fromUser(record: RecordOf<'user'>, cwd: string): LocalEvent[] {
  const { content } = record.message;
  const results = content.filter((block) => block.type === 'tool_result');
  if (results.length > 0) {
    return results.map((result) => ({
      type: 'step',
      id: result.tool_use_id,
      status: result.is_error ? 'failed' : 'done',
      output: stepOutput(result.content),
    }));
  }
  if (textOf(content).startsWith('[Request interrupted by user'))
    return [{ type: 'end', outcome: 'interrupted' }];

  // 2.1.358's `--fork-session` gives the prompts that it copies a new `promptId`, and keeps their `turnPromptId`.
  const { forkedFrom, promptId, turnPromptId = promptId } = record;
  const inherited = forkedFrom !== undefined || turnPromptId !== promptId;
  return promptOf(record, content, record.origin, { cwd, inherited });
}

function promptOf(
  { gitBranch }: TranscriptRecord,
  content: Block[],
  origin: z.output<typeof originSchema>,
  facts: { cwd: string; inherited: boolean },
): LocalEvent[] {
  const written = unwrapPastes(textOf(content));
  const text = SKILL.exec(written)?.slice(1).join(' ').trim() ?? written;
  if (!text || NOT_A_PROMPT.test(text) || (origin && origin.kind !== 'human')) return [];
  return [
    { type: 'prompt', text, branch: gitBranch && gitBranch !== 'HEAD' ? gitBranch : undefined, ...facts },
  ];
}

function fromAssistant(
  { uuid, message, isApiErrorMessage }: RecordOf<'assistant'>,
  cwd: string,
): LocalEvent[] {
  const markdown = textOf(message.content);
  if (isApiErrorMessage) return [{ type: 'end', outcome: 'failed', error: `Claude Code said: ${markdown}` }];
  // A resume closes an unfinished turn with a stock answer.
  if (message.model === '<synthetic>') return [{ type: 'end', outcome: 'lost' }];

  const events: LocalEvent[] = markdown ? [{ type: 'message', id: uuid, markdown }] : [];
  for (const block of message.content) {
    if (block.type !== 'tool_use') continue;
    events.push({
      type: 'step',
      id: block.id,
      title: stepTitle(block.name, block.input, cwd),
      status: 'running',
    });
  }
  // `claude -p` writes no `turn_duration`.
  if (markdown && message.stop_reason === 'end_turn') events.push({ type: 'end', outcome: 'done' });
  return events;
}

function textOf(content: Block[]): string {
  const text = content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
  return text.trim() || (content.some(({ type }) => type === 'image') ? '[image]' : '');
}
