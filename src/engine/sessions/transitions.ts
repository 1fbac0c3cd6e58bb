// What each step of the lifecycle stores and tells. The effects on processes follow in worker.ts.

import type { RepoSettings } from '../../config/settings.js';
import type { Cause } from '../../domain/actor.js';
import { HERO } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import { isLive, isStarting, takesInput } from '../../domain/session.js';
import { RUNTIME } from '../store.js';
import { giveUpOnDispatched, refuseQueued } from './inputs.js';
import type { SessionRecord } from './record.js';
import { closeRequest, withdrawRequests } from './requests.js';

/** The wait before each attempt to recover. When they are used up, the session is in `error`. */
export const BACKOFF_MS = [0, 1000, 2000, 4000];

export function becomeReady(record: SessionRecord): void {
  const { state } = record.session;
  if (!isStarting(state)) return;
  abandonTurn(record, 'lost');
  record.move(state === 'creating' ? 'ready' : 'idle');
}

export function pause(record: SessionRecord, cause: Cause): void {
  const { state } = record.session;
  if (!takesInput(state))
    throw new HeroError('wrong_state', `The session is ${state}, so it cannot be paused now.`);
  record.move('paused', { cause });
  record.notify('info', 'Paused. Replies wait until `!resume`.', { cause });
}

export function unpause(record: SessionRecord, cause: Cause): void {
  record.move(record.session.turnId ? 'running' : 'idle', { cause });
  record.notify('info', 'Resumed.', { cause });
}

/** `reason` is a sentence for the thread. */
export function beginStop(record: SessionRecord, reason: string, cause?: Cause): void {
  record.move('closing', { cause, reason });
}

/** A stop that someone asked for, which also takes back the input that waits. */
export function requestStop(record: SessionRecord, reason: string, cause?: Cause): void {
  refuseQueued(record, 'The session was stopped first. Send it again if you still want it.');
  const { state } = record.session;
  if (isLive(state) ? state !== 'closing' : state === 'error') beginStop(record, reason, cause);
}

export function beginEnd(record: SessionRecord, cause: Cause, mirror = record.session.mirror): void {
  refuseQueued(record, 'The session was ended first.');
  for (const { id, owner } of record.store.requests.pending(record.id))
    if (owner !== RUNTIME) closeRequest(record, id, 'withdrawn');
  const { state, turnId } = record.session;
  const ended = { phase: 'ended', endedAt: Date.now(), mirror, turnId } as const;
  record.setStatus({ ...ended, state: state === 'closed' ? state : 'closing' }, cause);
  if (state === 'closed') sealEnd(record, cause);
}

export function finishClosing(record: SessionRecord): void {
  const { reason, endedAt, inputKind } = record.session;
  clearAway(record);
  abandonTurn(record, 'interrupted');
  record.move('closed');
  const way = inputKind === 'prose' ? 'Reply to continue the conversation.' : 'Reply to start a fresh shell.';
  if (endedAt) sealEnd(record);
  else record.notify('info', `${reason ?? 'Stopped.'} ${way}`);
}

export function revive(record: SessionRecord, cause?: Cause): void {
  record.update({ activeAt: Date.now() });
  record.updateBookkeeping({ faults: undefined });
  beginRecovery(record, cause);
}

/** Makes a mirror a session like any other, under the profile that its repo has now. */
export function stopMirroring(record: SessionRecord, repos: RepoSettings[]): void {
  const { profile } = repos.find(({ name }) => name === record.session.repo) ?? record.session;
  abandonTurn(record, 'interrupted');
  record.setStatus({ phase: 'stopped', state: 'closed' });
  record.update({ profile, confined: profile !== 'host' });
}

export function beginRecovery(record: SessionRecord, cause?: Cause): void {
  record.updateBookkeeping({ launchedAt: undefined, retryAt: undefined });
  record.move('recovering', { cause });
}

/** The program, or what carries it, died. `what` is a sentence for the thread. */
export function degrade(record: SessionRecord, what: string): void {
  const { state, turnId, inputKind } = record.session;
  const { faults = 0 } = record.bookkeeping;
  clearAway(record);
  record.move('degraded', { reason: what });
  // Starting it again would end the pause, and deliver what was held.
  if (state === 'paused') {
    abandonTurn(record, 'lost');
    record.move('error', { reason: what });
    record.notify('error', `${what} It was paused, so it stays down until a reply, Retry or \`!resume\`.`);
    return;
  }

  const wait = BACKOFF_MS[faults];
  if (wait === undefined) {
    fail(record, `${what} It failed ${faults + 1} times in a row, so Hero gave up.`);
    return;
  }

  record.updateBookkeeping({ faults: faults + 1, retryAt: Date.now() + wait });
  if (isStarting(state)) return;
  const plan =
    inputKind === 'prose'
      ? `Resuming the conversation.${turnId ? ' The unfinished answer is lost: say "continue" to go on.' : ''}`
      : `Starting a fresh shell. ${turnId ? 'The running command, variables' : 'Variables'} and the current folder are lost.`;
  record.notify('warning', `${what} ${plan}`);
}

/** Its panes were gone when Hero came back. Only a session with unfinished work starts again by itself. */
export function noteLossWhileDown(record: SessionRecord, what: string, cause?: Cause): void {
  const { state, turnId } = record.session;
  const hasWork = turnId || isStarting(state) || record.store.inputs.countWaiting(record.id) > 0;
  if (hasWork) degrade(record, `${what} If the machine lost power, the last output may be shown again.`);
  else beginStop(record, 'Its terminal went away while Hero was down, as it does in a reboot.', cause);
}

/** Something that trying again at once will not mend. Waiting input is kept for the retry. */
export function fail(record: SessionRecord, what: string, block?: string): void {
  clearAway(record);
  if (takesInput(record.session.state)) record.move('degraded', { reason: what });
  abandonTurn(record, 'lost');
  record.move('error', { reason: what });
  record.notify('error', `${what} Once that is fixed, press Retry or send \`!resume\`.`, { block });
}

/** The program ran on while its output went nowhere, and the spool writer is back. */
export function noteCaptureGap(record: SessionRecord): void {
  record.move('degraded', { reason: 'The spool writer died.' });
  record.move('recovering');
  record.move(record.session.turnId ? 'running' : 'idle');
  const text =
    'Output capture stopped and was restarted. Lines printed meanwhile are missing; `!screen` shows the pane.';
  record.notify('warning', text);
}

function clearAway(record: SessionRecord): void {
  giveUpOnDispatched(record);
  withdrawRequests(record);
  record.updateBookkeeping({ nextTurnInputs: undefined });
  record.store.drafts.set(record.id, undefined);
}

function sealEnd(record: SessionRecord, cause?: Cause): void {
  abandonTurn(record, 'interrupted');
  record.append({ kind: 'session.ended', chainHead: record.store.journal.head() }, cause);
}
export function endTurn(record: SessionRecord, event: EventOf<'turn.ended'>, cause?: Cause): void {
  if (record.session.turnId !== event.turnId) return;
  record.setTurn(undefined);
  record.append(event, cause);
  if (record.session.state === 'running') record.move('idle', { cause });
}

/** Ends the open turn, if there is one, when its runtime will not. */
export function abandonTurn(record: SessionRecord, outcome: EventOf<'turn.ended'>['outcome']): void {
  const { turnId } = record.session;
  if (turnId)
    endTurn(
      record,
      { kind: 'turn.ended', turnId, outcome },
      { actor: HERO, traceId: record.bookkeeping.traceId },
    );
}
