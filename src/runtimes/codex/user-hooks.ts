// What the user's own hooks did to a turn. Codex says so only while it happens: its history has no trace of them.

import { type HookOutcome, hookInWords, hookNotices, isPromptHook } from '../kit/user-hooks.js';
import type { Change } from './checkpoint.js';
import { markDelivered } from './outbox.js';
import type { HookRun } from './protocol.js';

/** By the kind of an entry. */
const EFFECTS = new Map<string, HookOutcome['effect']>([
  ['context', 'context'],
  ['warning', 'message'],
  ['error', 'failed'],
]);

export function noteHookRun(change: Change, turnId: string | null | undefined, run: HookRun): void {
  const { state, emit } = change;
  const event = run.eventName.replace(/^./, (first) => first.toUpperCase());
  const hook = { event, file: run.sourcePath ?? undefined };
  const tell = (effect: HookOutcome['effect'], said: string): void => {
    for (const notice of hookNotices({ ...hook, effect, said }, state.hookNotices)) emit(notice);
  };

  for (const { kind, text } of run.entries) {
    const effect = EFFECTS.get(kind);
    if (effect && (effect === 'message' || isPromptHook(event))) tell(effect, text);
  }
  if (run.status !== 'blocked' && run.status !== 'stopped') return;

  const said = run.entries.flatMap(({ kind, text }) => (EFFECTS.has(kind) ? [] : text)).join('\n');
  if (isPromptHook(event)) noteBlock(change, turnId, hookInWords({ ...hook, effect: 'blocked', said }));
  else if (run.status === 'stopped')
    emit({ kind: 'notice', level: 'warning', text: hookInWords({ ...hook, effect: 'stopped', said }) });
  else if (event === 'Stop') tell('continued', said);
}

/** Codex does not say which prompt it was. One sent in mid-turn is sent again as a turn of its own, and told then. */
function noteBlock({ state, emit }: Change, turnId: string | null | undefined, text: string): void {
  const unread = state.outbox.filter(({ taken }) => taken?.turnId === turnId);
  const opener = unread.find(({ taken }) => taken?.first);
  if (opener) markDelivered(state, opener.clientId);
  if (opener || unread.length === 0) emit({ kind: 'notice', level: 'error', text, block: opener?.text });
}
