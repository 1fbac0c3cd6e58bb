// No hook fires when a prompt leaves Claude Code's queue. Only the transcript shows that, about 100 ms later.

import { createHash } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';
import { readLines } from '../../host/files/untrusted-file.js';
import type { Change, Checkpoint } from './checkpoint.js';
import type { Arrival, Hook, HookName } from './inbox.js';

/** How long a hook waits for the transcript to show which prompts left the queue before it. */
const TRANSCRIPT_LAG_MS = 1000;
const POLL_MS = 20;
const CHUNK_BYTES = 1024 * 1024;
/** A prompt that stays longer was never queued, as when a hook of the user's has blocked it. */
const MAX_MISSES = 3;
const MODEL_OUTPUT: HookName[] = ['MessageDisplay', 'PreToolUse', 'Stop', 'StopFailure'];

/** A prompt left the queue: with the results of tools, to open a turn, or unread. */
export interface Dequeue {
  how: 'absorbed' | 'opening' | 'withdrawn';
  digest: string;
  at: number;
  promptId?: string;
}

type QueuedPrompt = Checkpoint['queue'][number];

const textSchema = z.union([
  z.string(),
  z
    .array(z.object({ text: z.string().optional() }))
    .transform((blocks) => blocks.map(({ text }) => text).join('')),
]);

const recordSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('queue-operation'),
    operation: z.enum(['remove', 'popAll', 'popOne']),
    reason: z.string().nullish(),
    timestamp: z.iso.datetime(),
    content: z.string(),
  }),
  z.object({
    type: z.literal('user'),
    promptSource: z.literal('queued'),
    promptId: z.string(),
    timestamp: z.iso.datetime(),
    message: z.object({ content: textSchema }),
  }),
]);

export function dequeueIn(line: string): Dequeue | undefined {
  const record = line.includes('"queue') ? parseJson(recordSchema, line) : undefined;
  if (!record) return undefined;
  const at = Date.parse(record.timestamp);
  const digest = promptDigest(unwrapPastes(record.type === 'user' ? record.message.content : record.content));
  if (record.type === 'user') return { how: 'opening', digest, at, promptId: record.promptId };
  return { how: record.reason === 'absorbed_mid_turn' ? 'absorbed' : 'withdrawn', digest, at };
}

/** Whether Claude Code has emptied its queue since the hook before this one. */
export function followsDequeue({ turn, endedPrompts }: Checkpoint, hook: Hook): boolean {
  if (hook.agent_id) return false;
  if (turn?.sendsResults && MODEL_OUTPUT.includes(hook.hook_event_name)) return true;
  const id = hook.prompt_id;
  return id !== undefined && id !== turn?.promptId && !endedPrompts.some((ended) => ended.id === id);
}

/** Reads ahead in the transcript until it accounts for each queued prompt, or has had time to. */
export async function awaitDequeues({ queue, conversation }: Checkpoint): Promise<Dequeue[]> {
  const found: Dequeue[] = [];
  if (!conversation) return found;
  const isMissing = (prompt: QueuedPrompt) =>
    !prompt.promptId && !found.some((each) => isAbout(each, prompt));
  const deadline = performance.now() + TRANSCRIPT_LAG_MS;

  for (let { offset } = conversation; queue.some(isMissing); ) {
    const { lines, end } = await readLines(conversation.transcript, CHUNK_BYTES, offset);
    found.push(...lines.flatMap(({ text }) => dequeueIn(text) ?? []));
    if (end === offset && performance.now() > deadline) break;
    if (end === offset) await delay(POLL_MS);
    offset = end;
  }
  return found;
}

/** Idempotent, since the transcript is read both ahead of the hooks and behind them. */
export function noteDequeue(change: Change, dequeue: Dequeue): void {
  const { state } = change;
  const { turn } = state;
  const prompt = state.queue.find((each) => !each.promptId && isAbout(dequeue, each));
  if (!prompt) return;

  const isRunning = turn && !turn.stop && (!turn.underway || turn.startedAt >= dequeue.at);
  if (dequeue.how === 'opening' && !isRunning) {
    prompt.promptId = dequeue.promptId;
    return;
  }
  state.queue = state.queue.filter((each) => each !== prompt);
  const isRead =
    dequeue.how === 'opening' || (dequeue.how === 'absorbed' && turn && turn.startedAt <= dequeue.at);
  if (isRead) emitRead(change, prompt.inputId);
}

/** Applies what left the queue before a hook for which `followsDequeue` holds. */
export function noteDequeuesBefore(change: Change, { at, hook }: Arrival, dequeues: Dequeue[]): void {
  const { state } = change;
  for (const dequeue of dequeues) if (dequeue.at <= at) noteDequeue(change, dequeue);
  // Prompts that left the queue together each have a hook and an id, but were only one chance for the rest to leave.
  const joinsTurn = hook.hook_event_name === 'UserPromptSubmit' && state.turn && !state.turn.underway;
  if (!joinsTurn)
    state.queue = state.queue.filter((prompt) => prompt.promptId || ++prompt.misses < MAX_MISSES);
  if (state.turn) state.turn.sendsResults = undefined;
}

/** Takes out the prompts that have left the queue to open a turn. */
export function takeOpeners(state: Checkpoint): QueuedPrompt[] {
  const openers = state.queue.filter(({ promptId }) => promptId);
  state.queue = state.queue.filter(({ promptId }) => !promptId);
  return openers;
}

export function emitRead({ emit }: Change, id: number | undefined): void {
  if (id !== undefined) emit({ kind: 'input.read', id });
}

function isAbout(dequeue: Dequeue, prompt: QueuedPrompt): boolean {
  return dequeue.digest === prompt.digest && dequeue.at >= prompt.at;
}

/** Recognises a prompt again after the composer has changed white space, dropped blanks and escaped tags. */
export function promptDigest(text: string): string {
  const core = text.normalize('NFC').replace(/[\s\\\u2800\ufffc\p{C}\p{Default_Ignorable_Code_Point}]/gu, '');
  const untagged = core.replace(/<\/?pasted_content>/g, '');
  return createHash('sha256').update(untagged).digest('base64url');
}

export function unwrapPastes(prompt: string): string {
  return prompt.replace(/<\/?pasted_content(?: id="[^"]{0,40}")?>\n?/g, '').trim();
}
