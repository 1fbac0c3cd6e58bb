// What the user's own hooks, and commands that never reach the model, did to a turn. No hook of Hero's reports it.

import { z } from 'zod';
import { type HookOutcome, hookInWords, hookNotices, isPromptHook } from '../kit/user-hooks.js';
import type { Change } from './checkpoint.js';
import { promptDigest, takeOpeners, unwrapPastes } from './prompt-queue.js';
import { type Ending, endTurn } from './turns.js';

const BLOCKED = /^(\w+) operation blocked by hook:\n(.*?)(?:\n\nOriginal prompt: (.*))?$/s;
const STOPPED = /^Operation stopped by hook(?:: (.*))?$/s;
const STOP_FEEDBACK = /^Stop hook feedback:\n(.*)$/s;
const COMMAND_ERROR = /^<local-command-stderr>(.*)<\/local-command-stderr>/s;

const IN_BACKGROUND = 'This runs in the background. Claude Code reports here when it is done.';

const timestamp = z.iso.datetime();
const textSchema = z.union([
  z.object({ type: z.literal('system'), timestamp, content: z.string() }),
  z
    .object({
      type: z.literal('user'),
      timestamp,
      isMeta: z.boolean().optional(),
      message: z.object({ content: z.string() }),
    })
    .transform(({ message, ...record }) => ({ ...record, content: message.content })),
]);

const attachmentSchema = z.object({
  timestamp,
  attachment: z.object({
    type: z.string(),
    hookEvent: z.string(),
    content: z.union([z.string(), z.array(z.string())]).nullish(),
    message: z.string().nullish(),
    stderr: z.string().nullish(),
  }),
});

/** By the type of the attachment. What a prompt's hook prints as it succeeds is context too. */
const EFFECTS = new Map<string, HookOutcome['effect']>([
  ['hook_additional_context', 'context'],
  ['hook_success', 'context'],
  ['hook_system_message', 'message'],
  ['hook_non_blocking_error', 'failed'],
  ['hook_stopped_continuation', 'stopped'],
]);

/** The outcome of a hook, if this record of a transcript holds one that is worth telling. */
export function hookOutcomeIn(record: unknown): HookOutcome | undefined {
  const attachment = attachmentSchema.safeParse(record).data?.attachment;
  if (attachment) {
    const { type, hookEvent: event, content, message, stderr } = attachment;
    const effect = EFFECTS.get(type);
    if (!effect || !(isPromptHook(event) || effect === 'message' || effect === 'stopped')) return undefined;
    const said = effect === 'failed' ? stderr : (message ?? content);
    return { event, effect, said: [said ?? []].flat().join('\n') };
  }

  const text = textSchema.safeParse(record).data;
  if (text?.type === 'user') {
    const said = text.isMeta ? STOP_FEEDBACK.exec(text.content)?.[1] : undefined;
    return said ? { event: 'Stop', effect: 'continued', said } : undefined;
  }
  const [, event, reason = ''] = BLOCKED.exec(text?.content ?? '') ?? [];
  if (event) return { event, effect: 'blocked', said: reason };
  // `continue: false` from either of a prompt's hooks. The record does not say which.
  const stopped = STOPPED.exec(text?.content ?? '');
  return stopped ? { effect: 'blocked', said: stopped[1] ?? '' } : undefined;
}

export function noteHookRecord(change: Change, record: unknown): void {
  const { state, emit } = change;
  const text = textSchema.safeParse(record).data;
  const at = Date.parse((text ?? attachmentSchema.safeParse(record).data)?.timestamp ?? '');
  if (!(at >= (state.conversation?.since ?? 0))) return;

  const outcome = hookOutcomeIn(record);
  if (outcome?.effect === 'blocked') endUnanswered(change, at, failure(hookInWords(outcome)), text?.content);
  else if (outcome?.effect === 'stopped') noteStop(change, at, outcome);
  else if (outcome) for (const notice of hookNotices(outcome, state.hookNotices)) emit(notice);
  else if (text) noteCommand(change, at, text);
}

function noteStop(change: Change, at: number, outcome: HookOutcome): void {
  const { turn } = change.state;
  const text = hookInWords(outcome);
  if (turn && !turn.stop && turn.startedAt <= at) endTurn(change, failure(text));
  else change.emit({ kind: 'notice', level: 'info', text });
}

function noteCommand(change: Change, at: number, { type, content }: z.output<typeof textSchema>): void {
  const { state, emit } = change;
  const error = COMMAND_ERROR.exec(content)?.[1];
  if (error && awaitsModel(change, at))
    endTurn(change, failure(`The command did not run.\nClaude Code said: ${error.trim()}`));
  if (type !== 'system') return;

  if (content.includes('<forked-skill-launch>')) {
    emit({ kind: 'notice', level: 'info', text: IN_BACKGROUND });
    endUnanswered(change, at, { outcome: 'done' });
  }
  if (content.startsWith('<local-command-stdout>Reloaded skills')) state.skillReloads += 1;
  const newest = state.sent.at(-1);
  if (content.startsWith('Unknown command:') && newest?.status === 'unknown' && newest.at <= at)
    newest.status = 'rejected';
}

/** Ends the turn of a prompt that the model never got. A queued one has no turn, and the next may have begun. */
function endUnanswered(change: Change, at: number, ending: Ending, content?: string): void {
  const { state, emit } = change;
  if (awaitsModel(change, at, content)) {
    endTurn(change, ending);
    return;
  }
  if (ending.error) emit({ kind: 'notice', level: 'error', text: ending.error });
  if (!state.turn && takeOpeners(state).length > 0 && state.queue.length === 0) state.queuedAt = undefined;
}

/**
 * Whether a record is about the open turn, which has had nothing from the model. Its time alone does not tell: a hook
 * of the user's can end before Hero's has begun.
 */
function awaitsModel({ state: { turn, conversation } }: Change, at: number, content = ''): boolean {
  if (!turn || turn.underway) return false;
  const blocked = BLOCKED.exec(content)?.[3];
  const namesIt = blocked
    ? promptDigest(unwrapPastes(blocked)) === turn.prompt?.digest
    : turn.promptId !== undefined && turn.promptId === conversation?.promptId;
  return namesIt || (turn.prompt?.at ?? turn.startedAt) <= at;
}

function failure(error: string): Ending {
  return { outcome: 'failed', error };
}
