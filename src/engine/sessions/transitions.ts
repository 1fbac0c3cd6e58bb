// What each step of the lifecycle, and each event of a runtime, stores and reports.
// The effects on processes follow in worker.ts.

import { stateInWords } from '../../api/describe.js';
import type { RepoSettings } from '../../config/settings.js';
import { type Cause, HERO, TERMINAL } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { Draft, EventOf } from '../../domain/events.js';
import {
  assertNotEnded,
  isLive,
  isStarting,
  type Profile,
  shouldRun,
  takesInput,
} from '../../domain/session.js';
import { endsInsideKey, hideRestOfKey } from '../../policy/redaction.js';
import type { RuntimeEvent } from '../../runtimes/kit/runtime.js';
import { boundOutput } from '../journal/retention.js';
import { RUNTIME } from '../store.js';
import { awaitReply, closingQuestion, stopAwaitingReply } from './awaited-reply.js';
import { askForHost } from './host-cards.js';
import { giveUpOnDispatched, refuseQueued, storeInput } from './inputs.js';
import type { SessionRecord } from './record.js';
import { closeRequest, openRequest, withdrawRequests } from './requests.js';
import { setTitle } from './title.js';

/** The wait before each attempt to recover. When they are used up, the session is in `error`. */
export const BACKOFF_MS = [0, 1000, 2000, 4000];

export function pause(record: SessionRecord, cause: Cause): void {
  const { state } = record.session;
  if (!takesInput(state))
    throw new HeroError(
      'wrong_state',
      `The session is ${stateInWords(record.session)}, so it cannot be paused now.`,
    );
  record.move('paused', { cause });
  notifyOfHalt(record, 'Paused.', 'Replies wait until `!resume`.', { cause });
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
  record.updateBookkeeping({ restarts: undefined, hostsToRetry: undefined });
  const { state } = record.session;
  if (isLive(state) ? state !== 'closing' : state === 'error') beginStop(record, reason, cause);
}

export function beginEnd(record: SessionRecord, cause: Cause, mirror = record.session.mirror): void {
  refuseQueued(record, 'The session was ended first.');
  for (const { id, owner, request, status } of record.store.requests.pending(record.id)) {
    const isUnderWay = request.type === 'proposal' && status === 'answered';
    if (owner !== RUNTIME && !isUnderWay) closeRequest(record, id, 'withdrawn');
  }
  const { state, turnId } = record.session;
  const ended = { phase: 'ended', endedAt: Date.now(), mirror, turnId } as const;
  record.setStatus({ ...ended, state: state === 'closed' ? state : 'closing' }, cause);
  if (state === 'closed') recordEnd(record, cause);
}

export function finishClosing(record: SessionRecord): void {
  const { reason, endedAt, inputKind } = record.session;
  dropWorkInFlight(record);
  abandonTurn(record, 'interrupted');
  record.move('closed');
  const advice =
    inputKind === 'prose' ? 'Reply to continue the conversation.' : 'Reply to start a fresh shell.';
  const { nextProfile, restarts } = record.bookkeeping;
  record.updateBookkeeping({ nextProfile: undefined, restarts: undefined });
  if (nextProfile) setProfile(record, nextProfile);
  if (endedAt) recordEnd(record);
  else if (!restarts) notifyOfHalt(record, nextProfile ? 'Stopped.' : (reason ?? 'Stopped.'), advice);
  // A reply that came while it was closing is a reply to a stopped session.
  if (!endedAt && (restarts || record.store.inputs.countWaiting(record.id) > 0)) revive(record);
}

/** A sandbox is built at a launch, so a running program is started again. An agent is asked to finish its turn. */
export function switchProfile(record: SessionRecord, profile: Profile, cause: Cause): void {
  const { state, turnId, inputKind, profile: old } = record.session;
  assertNotEnded(record.session);
  // These two differ only in what an agent asks.
  const keepsSandbox =
    inputKind === 'commands' &&
    state !== 'closing' &&
    [old, profile].every((each) => each === 'workspace' || each === 'autonomous');
  const restarts = !keepsSandbox && isLive(state) && state !== 'closing';
  if (restarts && turnId && inputKind === 'commands')
    throw new HeroError(
      'wrong_state',
      'A command is running, and the new profile takes a fresh shell. Wait for it, or `!interrupt` it.',
    );

  if (keepsSandbox || !isLive(state)) setProfile(record, profile, cause);
  else record.updateBookkeeping({ nextProfile: profile, ...(restarts && { restarts }) });
  const next =
    inputKind === 'prose' ? ' The agent restarts, and keeps its conversation.' : ' A fresh shell starts.';
  record.notify('info', `Switched to the \`${profile}\` profile.${restarts ? next : ''}`, { cause });
  if (!restarts) return;
  beginStop(record, 'Its profile is changing.', cause);
  const text = `Your profile is now \`${profile}\`, and the switch cut your turn short. Go on from where you were.`;
  if (turnId) storeInput(record, { text, summary: 'Asked the agent to go on.', cause });
}

/** Ends the program, and starts it again. */
export function restart(record: SessionRecord, reason: string): void {
  record.updateBookkeeping({ restarts: true });
  beginStop(record, reason);
}

function setProfile(record: SessionRecord, profile: Profile, cause?: Cause): void {
  record.update({ confined: profile !== 'host' });
  record.change({ profile }, cause);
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
  dropWorkInFlight(record);
  record.move('degraded', { reason: what });
  // Starting it again would end the pause, and deliver what was held.
  if (state === 'paused') {
    abandonTurn(record, 'lost');
    record.move('error', { reason: what });
    notifyOfHalt(record, what, 'It was paused, so it stays down until a reply, Retry or `!resume`.');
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
  dropWorkInFlight(record);
  if (takesInput(record.session.state)) record.move('degraded', { reason: what });
  abandonTurn(record, 'lost');
  record.move('error', { reason: what });
  notifyOfHalt(record, what, 'Once that is fixed, press Retry or send `!resume`.', { block });
}

/** For a state that the session leaves only when someone acts. */
function notifyOfHalt(
  record: SessionRecord,
  what: string,
  advice: string,
  extras: { cause?: Cause; block?: string } = {},
): void {
  const hasFailed = record.session.state === 'error';
  const buttons = hasFailed ? [{ label: 'Retry', verb: 'resume' }] : undefined;
  record.notify(hasFailed ? 'error' : 'info', `${what} ${advice}`, { ...extras, advice, buttons });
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

function dropWorkInFlight(record: SessionRecord): void {
  giveUpOnDispatched(record);
  withdrawRequests(record);
  stopAwaitingReply(record);
  record.updateBookkeeping({ nextTurnInputs: undefined });
  record.store.drafts.set(record.id, undefined);
}

function recordEnd(record: SessionRecord, cause?: Cause): void {
  abandonTurn(record, 'interrupted');
  record.append({ kind: 'session.ended', chainHead: record.store.journal.head() }, cause);
}

/** Stores what a runtime reports, and the checkpoint that says how far it has read, as one transaction. */
export function recordReport(record: SessionRecord, events: RuntimeEvent[], checkpoint: unknown): void {
  record.store.transaction(() => {
    // Every adoption reports `ready`, and a restart of the daemon is no activity of the session's.
    if (events.some(({ kind }) => kind !== 'ready')) record.update({ activeAt: Date.now() });
    for (const [index, event] of events.entries()) {
      if (event.kind === 'input.read') noteInputRead(record, event.id, events.slice(index));
      else apply(record, event);
    }
    if (checkpoint !== undefined) record.checkpoint = checkpoint;
  });
}

function apply(record: SessionRecord, event: Exclude<RuntimeEvent, { kind: 'input.read' }>): void {
  const cause = causeOf(record);
  switch (event.kind) {
    case 'ready': {
      const { state } = record.session;
      if (!isStarting(state)) break;
      abandonTurn(record, 'lost');
      record.move(state === 'creating' ? 'ready' : 'idle');
      break;
    }
    case 'exited':
      noteExit(record, event);
      break;
    case 'image':
      break;
    case 'title':
      setTitle(record, event.title, 'agent', cause);
      break;
    case 'reply.awaited':
      awaitReply(record, event.question, cause);
      break;
    case 'host.refused':
      askForHost(record, event.host);
      break;
    case 'turn.started':
      startTurn(record, event.turnId);
      break;
    case 'turn.ended':
      endTurn(record, event, cause);
      break;
    case 'request.opened':
      openRequest(record, { id: event.requestId, owner: RUNTIME, request: event.request }, cause);
      break;
    case 'request.closed':
      if (event.how === 'terminal') cause.actor = TERMINAL;
      closeRequest(record, event.requestId, event.how, cause);
      break;
    case 'session.changed':
      record.change(event.facts, cause);
      break;
    case 'prompt.typed':
      record.updateBookkeeping({ traceId: undefined });
      record.append(event, { actor: event.scheduled ? cause.actor : TERMINAL });
      setTitle(record, event.text, 'prompt');
      break;
    case 'output':
      recordOutput(record, event, cause);
      break;
    default:
      record.append(event, cause);
  }
}

/** From here on, what the program does is credited to this input. `rest` are the events from here on. */
function noteInputRead(record: SessionRecord, key: number, rest: RuntimeEvent[]): void {
  const next = rest.find(({ kind }) => kind !== 'input.read');
  const opensTurn = next?.kind === 'turn.started' && next.turnId !== record.session.turnId;
  // A reply that a running command left unread has joined that turn, and now opens one of its own.
  const input = record.store.inputs.markRead(record.id, key, opensTurn);
  if (!input) return;
  if (opensTurn) abandonTurn(record, 'done');
  record.updateBookkeeping({ traceId: input.traceId });

  const { turnId } = record.session;
  const { nextTurnInputs = [] } = record.bookkeeping;
  if (turnId) record.append({ kind: 'input.joined', inputId: input.id, turnId }, causeOf(record));
  else record.updateBookkeeping({ nextTurnInputs: [...new Set([...nextTurnInputs, input.id])] });
}

/** The journal redacts each entry by itself, and a private key may span several. */
function recordOutput(record: SessionRecord, event: EventOf<'output'>, cause: Cause): void {
  const { insidePrivateKey = false } = record.bookkeeping;
  const text = insidePrivateKey ? hideRestOfKey(event.text) : event.text;
  if (endsInsideKey(event.text, insidePrivateKey) !== insidePrivateKey)
    record.updateBookkeeping({ insidePrivateKey: !insidePrivateKey });
  record.append({ ...event, text }, cause);
  record.store.drafts.touch(record.id);
  boundOutput(record.store, record.id, Buffer.byteLength(text));
}

function noteExit(
  record: SessionRecord,
  { code, crashed, detail, reason }: Extract<RuntimeEvent, { kind: 'exited' }>,
): void {
  const { state, runtime } = record.session;
  if (!shouldRun(state)) return;
  if (crashed) degrade(record, reason ?? `\`${runtime}\` died with exit code ${code}.`);
  else if (state === 'paused') degrade(record, `\`${runtime}\` exited with code ${code}.`);
  else if (isStarting(state))
    fail(record, `\`${runtime}\` exited with code ${code} before it was ready.`, detail);
  else beginStop(record, `\`${runtime}\` exited${code === 0 ? '' : ` with code ${code}`}.`);
}

function startTurn(record: SessionRecord, turnId: string): void {
  if (record.session.turnId === turnId) return;
  abandonTurn(record, 'done');
  const { nextTurnInputs: inputs = [], traceId } = record.bookkeeping;
  // A turn that answers no input, such as one that the agent scheduled, is nobody's doing.
  record.updateBookkeeping({ nextTurnInputs: undefined, traceId: inputs.length > 0 ? traceId : undefined });
  const cause = causeOf(record);
  stopAwaitingReply(record);
  record.setTurn(turnId);
  record.append({ kind: 'turn.started', turnId, inputs }, cause);
  const { state } = record.session;
  if (state === 'ready' || state === 'idle') record.move('running', { cause });
}

function endTurn(record: SessionRecord, event: EventOf<'turn.ended'>, cause?: Cause): void {
  if (record.session.turnId !== event.turnId) return;
  stopAwaitingReply(record);
  const question = event.outcome === 'done' && closingQuestion(record, event.turnId);
  if (question) awaitReply(record, question, cause);
  record.setTurn(undefined);
  record.append(event, cause);
  if (record.session.state === 'running') record.move('idle', { cause });
}

/** Ends the open turn, if there is one, when its runtime will not. */
function abandonTurn(record: SessionRecord, outcome: EventOf<'turn.ended'>['outcome']): void {
  const { turnId } = record.session;
  const cause = { actor: HERO, traceId: record.bookkeeping.traceId };
  if (turnId) endTurn(record, { kind: 'turn.ended', turnId, outcome }, cause);
}

function causeOf({ session, bookkeeping }: SessionRecord): Cause {
  return { actor: { via: 'runtime', id: session.runtime }, traceId: bookkeeping.traceId };
}

export function recordDraft(record: SessionRecord, draft: Draft | undefined): void {
  const insidePrivateKey = draft?.type === 'tail' && record.bookkeeping.insidePrivateKey;
  record.store.drafts.set(
    record.id,
    insidePrivateKey ? { ...draft, text: hideRestOfKey(draft.text) } : draft,
  );
}
