import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import { readJson, readUntrusted } from '../../host/files/untrusted-file.js';
import { isAlive } from '../../host/tmux/processes.js';
import { formatChangeInWords } from '../kit/format-change.js';
import { errorInWords } from '../kit/plain-words.js';
import type { LocalConversations, LocalEvent, Reading, RuntimeContext } from '../kit/runtime.js';
import { hookInWords } from '../kit/user-hooks.js';
import { emptyCheckpoint } from './checkpoint.js';
import { hookOutcomeIn } from './hook-records.js';
import { type Author, pathsOf } from './inbox.js';
import { authorFields, authorOf } from './prompt-author.js';
import { unwrapPastes } from './prompt-queue.js';
import { titleIn } from './titles.js';
import { stepOutput, stepTitle } from './tool-calls.js';

/** Claude Code cuts a longer name of a project's folder, and adds a hash. */
const FOLDER_NAME_LENGTH = 200;
/** A hook's payload names its conversation first. */
const HOOK_HEAD_BYTES = 1024;

/** What Claude Code writes in the user's name: its own commands, their output, and news of background work. */
const NOT_A_PROMPT =
  /^<(command-name|local-command-\w+|bash-\w+|system-reminder|task-notification|teammate-message|cross-session-message|channel)[\s>]/;
const SKILL =
  /^<command-message>.*?<command-name>(.*?)<\/command-name>(?:\s*<command-args>(.*)<\/command-args>)?/s;
/** Programs built on the Agent SDK. `claude -p` is `sdk-cli`. */
const EMBEDDED = /^sdk-(?!cli$)/;

const statusSchema = z.object({ pid: z.int().positive(), sessionId: z.string() });
const heldSchema = z.object({ conversation: z.object({ id: z.string() }) });

export const claudeLocal: LocalConversations = {
  root: (env) => join(claudeFolderOf(env), 'projects'),

  // Subagents' transcripts lie deeper.
  mayHold: ([name, ...deeper], repoPaths) =>
    deeper.length === 0 && repoPaths.some((path) => name?.startsWith(folderNameOf(path))),

  idOf: (fileName) => z.guid().safeParse(/^(.+)\.jsonl$/.exec(fileName)?.[1]).data,
  read: readRecord,
  isOpen,
  checkpointFor: (local) => ({ ...emptyCheckpoint(), local }),
  idIn: (checkpoint) => heldSchema.safeParse(checkpoint).data?.conversation.id,

  async hasEntered(sessionDir, id) {
    const { inbox } = pathsOf(sessionDir);
    for (const name of await readdir(inbox).catch(() => [])) {
      const head = await readUntrusted(join(inbox, name), HOOK_HEAD_BYTES);
      if (head?.bytes.includes(`"session_id":"${id}"`)) return true;
    }
    return false;
  },
};

/** Where a conversation's transcript is, or else where it would be. */
export async function findTranscript({ env, session }: RuntimeContext, id: string): Promise<string> {
  const root = claudeLocal.root(env);
  const expected = folderNameOf(session.cwd);
  for (const folder of [expected, ...(await readdir(root).catch(() => []))]) {
    const path = join(root, folder, `${id}.jsonl`);
    if (await readUntrusted(path, 0)) return path;
  }
  return join(root, expected, `${id}.jsonl`);
}

function folderNameOf(path: string): string {
  return path
    .normalize('NFC')
    .replace(/[^a-zA-Z0-9]/g, '-')
    .slice(0, FOLDER_NAME_LENGTH);
}

export async function isOpen(id: string, env: Record<string, string>): Promise<boolean> {
  return (await holdersOf(id, env))?.length !== 0;
}

/**
 * The processes that have a conversation open, or may have. Undefined if there is no telling. Each running Claude Code
 * keeps a status file, which a killed one leaves behind.
 */
export async function holdersOf(
  id: string,
  env: Record<string, string>,
): Promise<{ pid: number; isSure: boolean }[] | undefined> {
  const folder = join(claudeFolderOf(env), 'sessions');
  const names = await readdir(folder).catch(() => undefined);
  if (!names) return undefined;

  const holders = [];
  for (const name of names.filter((each) => /^\d+\.json$/.test(each))) {
    const status = await readJson(statusSchema, join(folder, name));
    const pid = status?.pid ?? Number.parseInt(name, 10);
    if ((!status || status.sessionId === id) && isAlive(pid)) holders.push({ pid, isSure: !!status });
  }
  return holders;
}

// What the records of a transcript mean, for a conversation that has none of Hero's hooks.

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
    ...authorFields,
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
    attachment: z.object({ type: z.literal('queued_command'), prompt: contentSchema, ...authorFields }),
  }),
  common.extend({ type: z.literal('system'), subtype: z.literal('turn_duration') }),
]);
type TranscriptRecord = z.output<typeof recordSchema>;
type RecordOf<Type> = Extract<TranscriptRecord, { type: Type }>;

const stampSchema = z.object({ type: z.string(), timestamp: z.iso.datetime().optional().catch(undefined) });

const memorySchema = z.preprocess(
  // Release 0.1 kept only the folder.
  (memory) => (typeof memory === 'string' ? { cwd: memory } : (memory ?? {})),
  z.object({
    /** The folder that the conversation began in. A record's own `cwd` follows the agent's `cd`. */
    cwd: z.string().optional(),
    /** The time of the last record that had one. A title has none. */
    at: z.number().default(0),
    hasChosenTitle: z.boolean().optional(),
    hasChangedFormat: z.boolean().optional(),
  }),
);
type Memory = z.output<typeof memorySchema>;

export function readRecord(given: unknown, stored: unknown): Reading | undefined {
  const memory = memorySchema.safeParse(stored).data ?? { at: 0 };
  const record = recordSchema.safeParse(given).data;
  if (!record) return readOther(given, memory);
  if (record.isSidechain || EMBEDDED.test(record.entrypoint)) return undefined;
  if (record.isMeta && !(record.type === 'user' && authorOf(record) === 'schedule')) return undefined;

  const cwd = memory.cwd ?? record.cwd;
  const at = Date.parse(record.timestamp);
  return { at, events: eventsOf(record, cwd), memory: { ...memory, cwd, at } };
}

/** A title, a turn that a hook has ended, or a record that Hero should have understood. */
function readOther(given: unknown, memory: Memory): Reading | undefined {
  const { type, timestamp } = stampSchema.safeParse(given).data ?? {};
  const at = timestamp ? Date.parse(timestamp) : memory.at;
  const found = titleIn(given, memory.hasChosenTitle);
  if (found) {
    const events: LocalEvent[] = [{ type: 'title', title: found.title }];
    return { at, events, memory: { ...memory, hasChosenTitle: found.isChosen } };
  }
  if ((type === 'user' || type === 'assistant') && !memory.hasChangedFormat) {
    const text = formatChangeInWords('Claude Code', 'a record of its transcript');
    return { at, events: [{ type: 'warning', text }], memory: { ...memory, hasChangedFormat: true } };
  }
  const outcome = hookOutcomeIn(given);
  // A block that names its event has kept the prompt out of the transcript, and so out of the thread.
  const endsTurn = outcome?.effect === 'stopped' || (outcome?.effect === 'blocked' && !outcome.event);
  if (!endsTurn) return undefined;
  return { at, events: [{ type: 'end', outcome: 'failed', error: hookInWords(outcome) }], memory };
}

function eventsOf(record: TranscriptRecord, cwd: string): LocalEvent[] {
  switch (record.type) {
    case 'user':
      return record.isCompactSummary ? [] : fromUser(record, cwd);
    case 'assistant':
      return fromAssistant(record, cwd);
    case 'attachment':
      // It joined a running turn, so it is never the first of a conversation's own prompts.
      return promptOf(record, record.attachment.prompt, authorOf(record.attachment), {
        cwd,
        inherited: true,
      });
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
  return promptOf(record, content, authorOf(record), { cwd, inherited });
}

function promptOf(
  { gitBranch }: TranscriptRecord,
  content: Block[],
  author: Author,
  facts: { cwd: string; inherited: boolean },
): LocalEvent[] {
  const written = unwrapPastes(textOf(content));
  const text = SKILL.exec(written)?.slice(1).join(' ').trim() ?? written;
  if (!text || NOT_A_PROMPT.test(text) || author === 'program') return [];
  const branch = gitBranch && gitBranch !== 'HEAD' ? gitBranch : undefined;
  return [{ type: 'prompt', text, branch, scheduled: author === 'schedule' || undefined, ...facts }];
}

function fromAssistant(
  { uuid, message, isApiErrorMessage }: RecordOf<'assistant'>,
  cwd: string,
): LocalEvent[] {
  const markdown = textOf(message.content);
  if (isApiErrorMessage)
    return [{ type: 'end', outcome: 'failed', error: `Claude Code said: ${errorInWords(markdown)}` }];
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
