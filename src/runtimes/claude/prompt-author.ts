// A prompt's hook looks the same whoever is behind it. Only the transcript tells them apart.

import { z } from 'zod';
import { pollUntil } from '../../domain/async.js';
import { parseJson } from '../../domain/json.js';
import { readLines } from '../../host/files/untrusted-file.js';
import type { Checkpoint } from './checkpoint.js';
import type { Arrival, Author } from './inbox.js';
import { promptDigest, unwrapPastes } from './prompt-queue.js';

const TRANSCRIPT_LAG_MS = 1000;
const POLL_MS = 20;
const CHUNK_BYTES = 1024 * 1024;

/** Claude Code submits these itself, when background work ends or another agent writes. */
const MACHINE_PROMPT = /^\s*<(task-notification|teammate-message|cross-session-message|channel)[\s>]/;

/** The fields of a prompt's record that say where it came from. */
export const authorFields = {
  origin: z.object({ kind: z.string() }).nullish(),
  promptSource: z.string().nullish(),
  scheduledTaskId: z.string().nullish(),
  turnOrigin: z.string().nullish(),
};

const recordSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('user'), promptId: z.string(), ...authorFields }),
  z.object({
    type: z.literal('system'),
    subtype: z.literal('scheduled_task_fire'),
    prompt: z.string(),
  }),
]);

/** A cron job, a wake-up and a loop are all scheduled tasks. Going on once a usage limit resets counts as one. */
export function authorOf(record: z.output<z.ZodObject<typeof authorFields>>): Author {
  const { origin, promptSource, scheduledTaskId, turnOrigin } = record;
  if (scheduledTaskId || turnOrigin === 'scheduled' || origin?.kind === 'auto-continuation')
    return 'schedule';
  return (origin ? origin.kind === 'human' : promptSource !== 'system') ? 'person' : 'program';
}

export function isMachinePrompt(text: string): boolean {
  return MACHINE_PROMPT.test(text);
}

/** Reads ahead in the transcript for a prompt that opens a turn, and is not Hero's. Nothing for any other hook. */
export async function findAuthor(state: Checkpoint, { hook, at }: Arrival): Promise<Author | undefined> {
  const { conversation, sent, turn } = state;
  if (hook.hook_event_name !== 'UserPromptSubmit' || hook.agent_id || !conversation) return undefined;
  const digest = promptDigest(unwrapPastes(hook.prompt));
  const isOwn = sent.some((each) => each.digest === digest && each.status !== 'arrived');
  if (isOwn || isMachinePrompt(hook.prompt) || hook.prompt_id === turn?.promptId) return undefined;

  let author: Author | undefined;
  // The prompt's own record waits for the user's hooks, which may be slow. That of the task does not.
  let hasFired = state.firedTasks.includes(digest);
  let { offset } = conversation;
  const readOn = async (): Promise<boolean> => {
    for (;;) {
      const { lines, end } = await readLines(conversation.transcript, CHUNK_BYTES, offset);
      for (const { text } of lines) {
        const record = parseJson(recordSchema, text);
        if (record?.type === 'system') hasFired ||= promptDigest(record.prompt) === digest;
        else if (record && record.promptId === hook.prompt_id) author ??= authorOf(record);
      }
      if (author || end === offset) return author !== undefined;
      offset = end;
    }
  };
  await pollUntil(readOn, Math.min(TRANSCRIPT_LAG_MS, at + TRANSCRIPT_LAG_MS - Date.now()), POLL_MS);
  return author ?? (hasFired ? 'schedule' : 'person');
}

/** The digest of the prompt, if this record says that a scheduled task has come due. */
export function firedTaskIn(record: unknown): string | undefined {
  const fired = recordSchema.safeParse(record).data;
  return fired?.type === 'system' ? promptDigest(fired.prompt) : undefined;
}
