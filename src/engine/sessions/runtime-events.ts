import { type Cause, TERMINAL } from '../../domain/actor.js';
import type { Draft, EventOf } from '../../domain/events.js';
import { isStarting, shouldRun } from '../../domain/session.js';
import { endsInsideKey, hideRestOfKey } from '../../policy/private-keys.js';
import type { RuntimeEvent } from '../../runtimes/kit/runtime.js';
import { boundOutput } from '../journal/retention.js';
import type { SessionRecord } from './record.js';
import { closeRequest, openRequest } from './requests.js';
import { becomeReady, beginStop, degrade, fail } from './transitions.js';

/** Stores what a runtime reports, and the checkpoint that says how far it has read, as one transaction. */
export function recordReport(record: SessionRecord, events: RuntimeEvent[], checkpoint: unknown): void {
  record.store.transaction(() => {
    // Every adoption tells `ready`, and a restart of the daemon is no activity of the session's.
    if (events.some(({ kind }) => kind !== 'ready')) record.update({ activeAt: Date.now() });
    for (const event of events) apply(record, event);
    if (checkpoint !== undefined) record.checkpoint = checkpoint;
  });
}

function apply(record: SessionRecord, event: RuntimeEvent): void {
  const { runtime, trail } = record.session;
  const cause: Cause = { actor: { via: 'runtime', id: runtime }, trail };
  switch (event.kind) {
    case 'ready':
      becomeReady(record);
      break;
    case 'input.read':
      break;
    case 'exited':
      noteExit(record, event);
      break;
    case 'turn.started':
      startTurn(record, event.turnId, cause);
      break;
    case 'turn.ended':
      endTurn(record, event, cause);
      break;
    case 'request.opened':
      openRequest(record, { id: event.requestId, request: event.request }, cause);
      break;
    case 'request.closed':
      closeRequest(
        record,
        event.requestId,
        event.how,
        event.how === 'terminal' ? { actor: TERMINAL, trail } : cause,
      );
      break;
    case 'session.changed':
      record.change(event.facts, cause);
      break;
    case 'prompt.typed':
      record.update({ trail: undefined });
      record.append(event, { actor: TERMINAL });
      break;
    case 'output':
      recordOutput(record, event, cause);
      break;
    default:
      record.append(event, cause);
  }
}

/** The journal redacts each entry by itself, and a private key may span several. */
function recordOutput(record: SessionRecord, event: EventOf<'output'>, cause: Cause): void {
  const { inKey = false } = record.session;
  const text = inKey ? hideRestOfKey(event.text) : event.text;
  if (endsInsideKey(event.text, inKey) !== inKey) record.update({ inKey: !inKey });
  record.append({ ...event, text }, cause);
  boundOutput(record.store, record.id, Buffer.byteLength(text));
}

export function recordDraft(record: SessionRecord, draft: Draft | undefined): void {
  const inKey = draft?.type === 'tail' && record.session.inKey;
  record.store.drafts.set(record.id, inKey ? { ...draft, text: hideRestOfKey(draft.text) } : draft);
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

export function startTurn(record: SessionRecord, turnId: string, cause: Cause): void {
  if (record.session.turnId === turnId) return;
  abandonTurn(record, 'done');
  record.update({ turnId });
  record.append({ kind: 'turn.started', turnId }, cause);
  const { state } = record.session;
  if (state === 'ready' || state === 'idle') record.move('running', { cause });
}

export function endTurn(record: SessionRecord, event: EventOf<'turn.ended'>, cause?: Cause): void {
  if (record.session.turnId !== event.turnId) return;
  record.update({ turnId: undefined });
  record.append(event, cause);
  if (record.session.state === 'running') record.move('idle', { cause });
}

/** Ends the open turn, if there is one, when its runtime will not. */
export function abandonTurn(record: SessionRecord, outcome: EventOf<'turn.ended'>['outcome']): void {
  const { turnId } = record.session;
  if (turnId) endTurn(record, { kind: 'turn.ended', turnId, outcome });
}
