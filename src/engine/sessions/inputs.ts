import { randomBytes, randomInt } from 'node:crypto';
import type { Cause } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason, MessageRef } from '../../domain/events.js';
import type { Request } from '../../domain/request.js';
import { type SessionId, takesInput } from '../../domain/session.js';
import type { ActionOutcome, Driver, Receipt } from '../../runtimes/kit/runtime.js';
import type { Statements } from '../../store/database.js';
import { eraseInput } from '../journal/retention.js';
import type { SessionRecord } from './record.js';
import { closeRequest, openRequest, runtimeRequests, type StoredRequest } from './requests.js';

/** Far above a burst of pasted messages. It stops a script that has run away. */
const MAX_WAITING_INPUTS = 500;

/** What the runtime is asked to do in place of reading text. It waits its turn like any input. */
export type Action =
  { type: 'clear' } | { type: 'compact' } | { type: 'model'; model: string } | { type: 'plan'; on: boolean };

export interface NewInput {
  text: string;
  cause: Cause;
  source?: MessageRef;
  action?: Action;
  /** The id of the action just ahead of it, without which it must not be sent. */
  needs?: number;
  /** Why a person must confirm it first. Removed once they have. */
  caution?: string;
}

export interface WaitingInput extends NewInput {
  id: number;
  /** Names it to the runtime and on buttons. Unlike `id`, it is not given out again after a restore. */
  key: number;
  /** `dispatched`: it may have reached the runtime. */
  status: 'queued' | 'dispatched';
  /** The last reason for holding it that the user was told. */
  held?: HoldReason;
  /** It was called back while on its way. Why it is refused, should the runtime not have taken it. */
  recalled?: string;
}

export class InputTable {
  constructor(private readonly sql: Statements) {}

  insert(sessionId: SessionId, input: NewInput): number {
    const { lastInsertRowid } = this.sql.run(
      `INSERT INTO inputs (session_id, trail, status, doc) VALUES (?, ?, 'queued', ?)`,
      sessionId,
      input.cause.trail,
      JSON.stringify({ ...input, key: randomInt(2 ** 47, 2 ** 48 - 1) }),
    );
    return Number(lastInsertRowid);
  }

  idOfTrail(trail: string): number | undefined {
    return this.sql.get<{ id: number }>('SELECT id FROM inputs WHERE trail = ?', trail)?.id;
  }

  /** Oldest first. */
  waiting(sessionId: SessionId, limit = -1): WaitingInput[] {
    return this.sql
      .all<{ id: number; status: WaitingInput['status']; doc: string }>(
        'SELECT id, status, doc FROM inputs WHERE session_id = ? AND doc IS NOT NULL ORDER BY id LIMIT +?',
        sessionId,
        limit,
      )
      .map(({ id, status, doc }) => ({ key: id, ...JSON.parse(doc), id, status }));
  }

  countWaiting(sessionId: SessionId): number {
    const sql = 'SELECT count(*) AS n FROM inputs WHERE session_id = ? AND doc IS NOT NULL';
    return this.sql.get<{ n: number }>(sql, sessionId)?.n ?? 0;
  }

  /** Does nothing to an input that is settled. */
  save({ id, status, ...input }: WaitingInput): void {
    const sql = 'UPDATE inputs SET status = ?, doc = ? WHERE id = ? AND doc IS NOT NULL';
    this.sql.run(sql, status, JSON.stringify(input), id);
  }

  /** False if it was settled already. */
  settle(id: number, status: 'accepted' | 'refused' | 'uncertain'): boolean {
    const sql = 'UPDATE inputs SET status = ?, doc = NULL WHERE id = ? AND doc IS NOT NULL';
    return this.sql.run(sql, status, id).changes > 0;
  }
}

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

/**
 * Offers waiting inputs to the runtime, oldest first and one at a time, until one has to wait.
 * If this throws, the input stays `dispatched`, and the next offer has the runtime find out what became of it.
 */
export async function offerInputs(
  record: SessionRecord,
  currentDriver: () => Driver | undefined,
): Promise<void> {
  for (;;) {
    const [input] = record.store.inputs.waiting(record.id, 1);
    if (!input) return;
    if (input.caution) return askToConfirm(record, input);

    const driver = currentDriver();
    const why = holdFor(record, input, driver);
    if (why || !driver) return holdAll(record, asShown(record, why ?? 'starting'));

    const maybeSent = input.status === 'dispatched';
    if (!maybeSent) markDispatched(record, input);
    // If a power cut took that record, the input would be dispatched again.
    await record.store.disk.sync();
    if (currentDriver() !== driver) continue;
    const receipt = input.action
      ? await perform(record, driver, input.action)
      : await driver.send({ id: input.key, text: input.text, maybeSent });
    if (receipt.status === 'held') return takeBack(record, input.id, asShown(record, receipt.why));
    settleInput(record, input, receipt);
  }
}

function holdFor(record: SessionRecord, input: WaitingInput, driver?: Driver): HoldReason | undefined {
  const { state, turnId } = record.session;
  if (state === 'paused') return 'paused';
  // An input that may have arrived is looked into at once: it may be what the open request is about.
  if (takesInput(state) && input.status === 'dispatched' && !input.action) return undefined;
  if (runtimeRequests(record).length > 0) return 'request';
  if (!takesInput(state)) return 'starting';
  return input.action && turnId ? 'busy' : driver?.hold();
}

/** A runtime may sense a dialog that it has not told of, or that is just closing. That one has no buttons. */
function asShown(record: SessionRecord, why: HoldReason): HoldReason {
  return why === 'request' && runtimeRequests(record).length === 0 ? 'busy' : why;
}

function holdAll(record: SessionRecord, why: HoldReason): void {
  // Only a wait that a person has to end is news for every input. The others pass in moments.
  const limit = why === 'paused' || why === 'request' ? undefined : 1;
  for (const input of record.store.inputs.waiting(record.id, limit)) {
    if (input.status === 'queued' && input.held !== why) holdInput(record, input, why);
  }
}

/** Has the runtime carry out an action, and tells the thread. */
export async function perform(record: SessionRecord, driver: Driver, action: Action): Promise<Receipt> {
  try {
    const done = begin(driver, action);
    if (!done) return { status: 'refused', why: `A ${record.session.runtime} session cannot do that.` };
    if ((await done) === 'busy') return { status: 'held', why: 'busy' };
  } catch (error) {
    if (error instanceof HeroError) return { status: 'refused', why: error.message };
    throw error;
  }
  if (action.type === 'model') record.change({ model: action.model });
  record.tell('info', outcomeOf(action));
  return { status: 'accepted' };
}

function begin(driver: Driver, action: Action): Promise<ActionOutcome> | undefined {
  switch (action.type) {
    case 'model':
      return driver.setModel?.(action.model);
    case 'plan':
      return driver.setPlanMode?.(action.on);
    case 'clear':
      return driver.clear?.();
    case 'compact':
      return driver.compact?.();
  }
}

function outcomeOf(action: Action): string {
  switch (action.type) {
    case 'model':
      return `This session now uses \`${action.model}\`.`;
    case 'plan':
      return action.on
        ? 'Plan mode is on until you approve a plan, or send `!plan off`.'
        : 'Plan mode is off.';
    case 'clear':
      return 'Cleared. The agent goes on with a fresh context.';
    case 'compact':
      return 'Compacted the conversation.';
  }
}
