// A hook's file is removed once its events are stored. A database that was restored from a backup, or that lost its
// last moments, therefore finds hooks missing. Claude Code's status file and transcript then say where it stands.

import { randomUUID } from 'node:crypto';
import { type Activity, isIdle } from './activity.js';
import { type Change, type Conversation, conversationOf } from './checkpoint.js';

export function noteMissingHook({ state }: Change, claudePid: number): void {
  state.hasGap = true;
  if (state.turn) state.turn.hasGap = true;
  // It may have been the SessionStart.
  state.pid = claudePid;
  if (state.phase === 'launched') state.phase = 'started';
}

/** Hooks that an earlier release installed leave an empty file on a full disk. */
export function noteUnreadableHook({ state, events }: Change): void {
  state.hasGap = true;
  if (!state.turn || state.turn.hasGap) return;
  state.turn.hasGap = true;
  const text = 'Part of this turn was not recorded, most likely on a full disk. `!screen` shows it.';
  events.push({ kind: 'notice', level: 'warning', text });
}

/** For a conversation that began in the gap, as with `/clear`. */
export function followConversation({ state }: Change, found: Pick<Conversation, 'id' | 'transcript'>): void {
  if (state.conversation?.id === found.id) return;
  if (state.conversation) state.forkOf = undefined;
  state.conversation = conversationOf(found);
}

/** Starts the turn that began in the gap, if it still runs, so that it can be seen and interrupted. */
export function closeGap({ state, events }: Change, activity: Activity): void {
  state.hasGap = undefined;
  if (state.turn || isIdle(activity) || activity.waitingFor === 'dialog open') return;
  state.turn = { id: randomUUID(), startedAt: 0, unfinished: [], hasGap: true };
  events.push({ kind: 'turn.started', turnId: state.turn.id });
}
