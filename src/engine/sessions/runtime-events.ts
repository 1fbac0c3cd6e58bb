import { type Cause, TERMINAL } from '../../domain/actor.js';
import type { Draft, EventOf } from '../../domain/events.js';
import { isStarting, shouldRun } from '../../domain/session.js';
import { endsInsideKey, hideRestOfKey } from '../../policy/private-keys.js';
import type { RuntimeEvent } from '../../runtimes/kit/runtime.js';
import { boundOutput } from '../journal/retention.js';
import { RUNTIME } from '../store.js';
import type { SessionRecord } from './record.js';
import { closeRequest, openRequest } from './requests.js';
import { abandonTurn, becomeReady, beginStop, degrade, endTurn, fail } from './transitions.js';

/** Stores what a runtime reports, and the checkpoint that says how far it has read, as one transaction. */
export function recordReport(record: SessionRecord, events: RuntimeEvent[], checkpoint: unknown): void {
  record.store.transaction(() => {
    // Every adoption tells `ready`, and a restart of the daemon is no activity of the session's.
    if (events.some(({ kind }) => kind !== 'ready')) record.update({ activeAt: Date.now() });
    for (const [index, event] of events.entries()) {
      if (event.kind !== 'input.read') apply(record, event);
      else
        noteInputRead(
          record,
          event.id,
          events.slice(index).find(({ kind }) => kind !== 'input.read'),
        );
    }
    if (checkpoint !== undefined) record.checkpoint = checkpoint;
  });
}

/** From here on, what the program does is credited to this input. `next` is the event that follows. */
function noteInputRead(record: SessionRecord, key: number, next?: RuntimeEvent): void {
  const input = record.store.inputs.markRead(record.id, key);
  if (!input) return;
  const { turnId } = record.session;
  if (next?.kind === 'turn.started' && next.turnId !== turnId) abandonTurn(record, 'done');
  record.updateBookkeeping({ traceId: input.traceId ?? undefined });
  if (turnId && record.session.turnId) {
    record.append({ kind: 'input.joined', inputId: input.id, turnId }, causeOf(record));
  } else
    record.updateBookkeeping({ nextTurnInputs: [...(record.bookkeeping.nextTurnInputs ?? []), input.id] });
}

function causeOf({ session, bookkeeping }: SessionRecord): Cause {
  return { actor: { via: 'runtime', id: session.runtime }, traceId: bookkeeping.traceId };
}

function apply(record: SessionRecord, event: Exclude<RuntimeEvent, { kind: 'input.read' }>): void {
  const cause = causeOf(record);
  switch (event.kind) {
    case 'ready':
      becomeReady(record);
      break;
    case 'exited':
      noteExit(record, event);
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
      closeRequest(
        record,
        event.requestId,
        event.how,
        event.how === 'terminal' ? { ...cause, actor: TERMINAL } : cause,
      );
      break;
    case 'session.changed':
      record.change(event.facts, cause);
      break;
    case 'prompt.typed':
      record.updateBookkeeping({ traceId: undefined });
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
  const { insidePrivateKey = false } = record.bookkeeping;
  const text = insidePrivateKey ? hideRestOfKey(event.text) : event.text;
  if (endsInsideKey(event.text, insidePrivateKey) !== insidePrivateKey)
    record.updateBookkeeping({ insidePrivateKey: !insidePrivateKey });
  record.append({ ...event, text }, cause);
  record.store.drafts.touch(record.id);
  boundOutput(record.store, record.id, Buffer.byteLength(text));
}

export function recordDraft(record: SessionRecord, draft: Draft | undefined): void {
  const insidePrivateKey = draft?.type === 'tail' && record.bookkeeping.insidePrivateKey;
  record.store.drafts.set(
    record.id,
    insidePrivateKey ? { ...draft, text: hideRestOfKey(draft.text) } : draft,
  );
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
  record.setTurn(turnId);
  record.append({ kind: 'turn.started', turnId, inputs }, cause);
  const { state } = record.session;
  if (state === 'ready' || state === 'idle') record.move('running', { cause });
}
