import { randomBytes } from 'node:crypto';
import { HeroError } from '../domain/errors.js';
import type { HoldReason } from '../domain/events.js';
import type { Request } from '../domain/request.js';
import type { Receipt } from '../runtimes/runtime.js';
import { eraseInput } from '../store/erasure.js';
import type { NewInput, WaitingInput } from '../store/input-table.js';
import type { StoredRequest } from '../store/request-table.js';
import type { SessionRecord } from './record.js';
import { closeRequest, openRequest } from './requests.js';

/** Far above a burst of pasted messages. It stops a script that has run away. */
const MAX_WAITING_INPUTS = 500;

/** Returns the input's id. */
export function storeInput(record: SessionRecord, input: NewInput): number {
  const { store, id } = record;
  if (store.inputs.countWaiting(id) >= MAX_WAITING_INPUTS) {
    const text = `${MAX_WAITING_INPUTS} replies are already waiting, so this one was not taken. \`!inspect\` says why.`;
    throw new HeroError('limit_reached', text);
  }
  return store.transaction(() => {
    const inputId = store.inputs.insert(id, input);
    record.update({ activeAt: Date.now() });
    record.append({ kind: 'input.queued', inputId, text: input.text, source: input.source }, input.cause);
    return inputId;
  });
}

/** Tells why an input waits, unless that has been told. */
export function holdInput(record: SessionRecord, input: WaitingInput, why: HoldReason): void {
  record.store.transaction(() => {
    record.store.inputs.save({ ...input, status: 'queued', held: why });
    if (input.held === why) return;
    record.append({ kind: 'input.held', inputId: input.id, why, source: input.source }, input.cause);
  });
}

/** For an input that the runtime could not take yet. */
export function takeBack(record: SessionRecord, inputId: number, why: HoldReason): void {
  const [input] = record.store.inputs.waiting(record.id, 1);
  if (input?.id !== inputId) return;
  if (input.recalled) settleInput(record, input, { status: 'refused', why: input.recalled });
  else holdInput(record, input, why);
}

export function markDispatched(record: SessionRecord, input: WaitingInput): void {
  record.store.transaction(() => {
    record.store.inputs.save({ ...input, status: 'dispatched' });
    record.update({ trail: input.cause.trail });
    record.append({ kind: 'input.dispatched', inputId: input.id }, input.cause);
  });
}

export function settleInput(
  record: SessionRecord,
  { id: inputId, key, source, cause, action }: WaitingInput,
  receipt: Exclude<Receipt, { status: 'held' }>,
): void {
  record.store.transaction(() => {
    if (!record.store.inputs.settle(inputId, receipt.status)) return;
    closeRequest(record, confirmationId(key), 'withdrawn');
    if (receipt.status === 'refused' && receipt.secret && cause.trail)
      eraseInput(record.store, record.id, cause.trail);
    if (receipt.status === 'accepted') {
      record.append({ kind: 'input.accepted', inputId, source, program: receipt.program }, cause);
    } else {
      record.append(
        {
          kind: `input.${receipt.status}`,
          inputId,
          source,
          why: receipt.why,
          action: action?.type,
          ...('secret' in receipt && { secret: receipt.secret }),
        },
        cause,
      );
      const [next] = record.store.inputs.waiting(record.id, 1);
      const why = 'The prompt that came with that command was not sent either.';
      if (next?.needs === inputId) settleInput(record, next, { status: 'refused', why });
    }
  });
}

/** An input that is on its way is refused only if it comes back. */
export function refuseQueued(
  record: SessionRecord,
  why: string,
  which: (input: WaitingInput) => boolean = () => true,
): void {
  for (const input of record.store.inputs.waiting(record.id).filter(which)) {
    if (input.status === 'queued') settleInput(record, input, { status: 'refused', why });
    else record.store.inputs.save({ ...input, recalled: why });
  }
}

/** For when the program is gone, and with it the means to find out whether it got an input. */
export function giveUpOnDispatched(record: SessionRecord): void {
  const [input] = record.store.inputs.waiting(record.id, 1);
  if (input?.status !== 'dispatched') return;
  const why =
    'The program ended while this was on its way. Check whether it took effect before you send it again.';
  settleInput(record, input, { status: 'uncertain', why });
}

/** Asks about the input at the head of the queue, which holds up the others meanwhile. */
export function askToConfirm(record: SessionRecord, input: WaitingInput): void {
  const request = confirmationOf(record, input);
  openRequest(record, { id: confirmationId(input.key), request, inputId: input.id }, input.cause);
}

/** Acts on the answer to `askToConfirm`. */
export function confirmInput(
  record: SessionRecord,
  { id, inputId }: StoredRequest,
  confirmed: boolean,
): void {
  closeRequest(record, id, 'answered');
  const [input] = record.store.inputs.waiting(record.id, 1);
  if (!input || input.id !== inputId) return;
  if (confirmed) record.store.inputs.save({ ...input, caution: undefined });
  else settleInput(record, input, { status: 'refused', why: 'It was denied.' });
}

/** Asks about an input that may have run already. It stays out of the queue, so newer input does not wait for it. */
export function askToRepeat(record: SessionRecord, input: NewInput): void {
  const id = `repeat-${randomBytes(6).toString('hex')}`;
  openRequest(record, { id, request: confirmationOf(record, input), input }, input.cause);
}

function confirmationOf(record: SessionRecord, { text, caution }: NewInput): Request {
  const isCommand = record.session.reads === 'commands';
  return {
    type: 'approval',
    title: isCommand ? 'Run this command' : 'Send this reply',
    detail: text,
    format: isCommand ? 'command' : 'text',
    warning: caution,
  };
}

function confirmationId(key: number): string {
  return `input-${key}`;
}
