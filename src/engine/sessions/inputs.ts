import { randomBytes } from 'node:crypto';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason } from '../../domain/events.js';
import type { Request } from '../../domain/request.js';
import { takesInput } from '../../domain/session.js';
import type { ActionOutcome, Driver, Receipt } from '../../runtimes/kit/runtime.js';
import { eraseInput } from '../journal/retention.js';
import type { Action, NewInput, StoredRequest, WaitingInput } from '../store.js';
import { hintAtCommand, warnOfCommand } from './agent-commands.js';
import { stopAwaitingReply } from './awaited-reply.js';
import type { SessionRecord } from './record.js';
import { closeRequest, goesWithDenial, openRequest, type RequestOwner, runtimeRequests } from './requests.js';
import { setTitle } from './title.js';

/** Far above a burst of pasted messages. It stops a script that has run away. */
const MAX_WAITING_INPUTS = 500;
const NOTE_CHARS = 10_000;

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
    const { text, source, summary } = input;
    record.append({ kind: 'input.queued', inputId, text, source, summary }, input.cause);
    // What is sent to a shell may turn out to be a password, so its title waits for the receipt.
    if (record.session.inputKind === 'prose') titleAfter(record, input);
    return inputId;
  });
}

function titleAfter(record: SessionRecord, { title, text, action, summary, asKeys }: NewInput): void {
  if (!action && !summary && !asKeys) setTitle(record, title ?? text, 'prompt');
}

/**
 * Offers waiting inputs to the runtime, oldest first and one at a time, until one has to wait.
 * If this throws, the input stays `dispatched`, and the next offer has the runtime find out what became of it.
 */
export async function offerInputs(
  record: SessionRecord,
  program: { driver?: Driver; beforeInput(): Promise<void> },
): Promise<void> {
  for (;;) {
    if (record.store.inputs.next(record.id)?.status === 'queued' && program.driver)
      await program.beforeInput();
    const input = record.store.inputs.next(record.id);
    if (!input) return;
    if (input.caution) return askToConfirm(record, input);

    const { driver } = program;
    const why = holdFor(record, input, driver);
    // Under a request too, since only a plain reply can become the reason of a denial.
    if (driver && input.mayBeCommand && (!why || why === 'request')) {
      await checkForCommand(record, driver, input);
      continue;
    }
    if (why || !driver) return holdAll(record, visibleReason(record, why ?? 'starting'));

    const maybeSent = input.status === 'dispatched';
    if (!maybeSent) {
      record.store.transaction(() => {
        stopAwaitingReply(record);
        input.text += takeNote(record, input);
        record.store.inputs.save({ ...input, status: 'dispatched' });
        record.append({ kind: 'input.dispatched', inputId: input.id }, input.cause);
      });
    }
    // If a power cut took that record, the input would be dispatched again.
    await record.store.disk.sync();
    if (program.driver !== driver) continue;
    const { key: id, text, action, command, asKeys } = input;
    const receipt = action
      ? await perform(record, driver, action)
      : await driver.send({ id, text, maybeSent, command, asKeys });
    if (receipt.status === 'held') return requeue(record, input.id, visibleReason(record, receipt.why));
    settleInput(record, input, receipt);
    if (command && receipt.status === 'accepted') await warnOfCommand(record, driver, command.name);
  }
}

/** Refuses a reply that would reach the model as prose in place of running, or else clears it for delivery. */
async function checkForCommand(
  record: SessionRecord,
  driver: Driver,
  { id, text }: WaitingInput,
): Promise<void> {
  const why = await hintAtCommand(driver, text);
  const input = record.store.inputs.next(record.id);
  if (input?.id !== id) return;
  if (why) settleInput(record, input, { status: 'refused', why });
  else record.store.inputs.save({ ...input, mayBeCommand: undefined });
}

/** Tells an agent something with its next prompt. */
export function noteForAgent(record: SessionRecord, text: string): void {
  const note = `[Hero: ${text}]`;
  const notes = [record.bookkeeping.noteForAgent, note].filter(Boolean).join('\n');
  record.updateBookkeeping({ noteForAgent: notes.length > NOTE_CHARS ? note : notes });
}

/** A slash command would take the note for its argument. */
function takeNote(record: SessionRecord, { text, action }: WaitingInput): string {
  const { noteForAgent } = record.bookkeeping;
  if (!noteForAgent || action || text.startsWith('/')) return '';
  record.updateBookkeeping({ noteForAgent: undefined });
  return `\n\n${noteForAgent}`;
}

function holdFor(record: SessionRecord, input: WaitingInput, driver?: Driver): HoldReason | undefined {
  const { state, turnId } = record.session;
  if (state === 'paused') return 'paused';
  // An input that may have arrived is looked into at once: it may be what the open request is about.
  if (takesInput(state) && input.status === 'dispatched' && !input.action) return undefined;
  if (runtimeRequests(record).length > 0) return 'request';
  if (record.bookkeeping.overBudget) return 'busy';
  if (!takesInput(state)) return 'starting';
  return (input.action || input.command) && turnId ? 'busy' : driver?.hold();
}

/** A runtime may sense a dialog that it has not reported, or that is just closing. That one has no buttons. */
function visibleReason(record: SessionRecord, why: HoldReason): HoldReason {
  return why === 'request' && runtimeRequests(record).length === 0 ? 'busy' : why;
}

function holdAll(record: SessionRecord, why: HoldReason): void {
  // Only a wait that a person has to end is news for every input. The others pass in moments.
  const limit = why === 'paused' || why === 'request' ? undefined : 1;
  for (const input of record.store.inputs.waiting(record.id, limit)) {
    if (input.status === 'queued' && input.held !== why) holdInput(record, input, why);
  }
}

/** Reports why an input waits, unless that has been reported. */
function holdInput(record: SessionRecord, input: WaitingInput, why: HoldReason): void {
  record.store.transaction(() => {
    record.store.inputs.save({ ...input, status: 'queued', held: why });
    if (input.held === why) return;
    const isReason = (why === 'request' && goesWithDenial(record, input.id)) || undefined;
    record.append(
      { kind: 'input.held', inputId: input.id, why, isReason, source: input.source },
      input.cause,
    );
  });
}

/** For an input that the runtime could not take yet. */
function requeue(record: SessionRecord, inputId: number, why: HoldReason): void {
  const input = record.store.inputs.next(record.id);
  if (input?.id !== inputId) return;
  if (input.recalled) settleInput(record, input, { status: 'refused', why: input.recalled });
  else holdInput(record, input, why);
}

/** Has the runtime carry out an action, and tells the thread. */
async function perform(record: SessionRecord, driver: Driver, action: Action): Promise<Receipt> {
  const [start, notice] = planOf(action, driver);
  try {
    const done = start();
    if (!done) return { status: 'refused', why: `A ${record.session.runtime} session cannot do that.` };
    if ((await done) === 'busy') return { status: 'held', why: 'busy' };
  } catch (error) {
    if (error instanceof HeroError) return { status: 'refused', why: error.message };
    throw error;
  }
  if (action.type === 'model') record.change({ model: action.model });
  record.notify('info', notice);
  return { status: 'accepted' };
}

/** The driver's call for an action, and what the thread is told afterwards. */
function planOf(action: Action, driver: Driver): [() => Promise<ActionOutcome> | undefined, string] {
  switch (action.type) {
    case 'model':
      return [() => driver.setModel?.(action.model), `This session now uses \`${action.model}\`.`];
    case 'plan': {
      const mode = action.on ? 'on until you approve a plan, or send `!plan off`' : 'off';
      return [() => driver.setPlanMode?.(action.on), `Plan mode is ${mode}.`];
    }
    case 'clear':
      return [() => driver.clear?.(), 'Cleared. The agent goes on with a fresh context.'];
    case 'compact':
      return [() => driver.compact?.(), 'Compacted the conversation.'];
  }
}

export function settleInput(
  record: SessionRecord,
  input: WaitingInput,
  receipt: Exclude<Receipt, { status: 'held' }>,
): void {
  const { id: inputId, key, source, cause, action } = input;
  record.store.transaction(() => {
    if (!record.store.inputs.settle(inputId, receipt.status)) return;
    closeRequest(record, confirmationId(key), 'withdrawn');
    if (receipt.status === 'refused' && receipt.secret && cause.traceId)
      eraseInput(record.store, record.id, cause.traceId);
    if (receipt.status === 'accepted') {
      record.append({ kind: 'input.accepted', inputId, source, program: receipt.program }, cause);
      if (!receipt.program) titleAfter(record, input);
      return;
    }
    const { status, why } = receipt;
    const secret = 'secret' in receipt ? receipt.secret : undefined;
    record.append({ kind: `input.${status}`, inputId, source, why, action: action?.type, secret }, cause);

    const next = record.store.inputs.next(record.id);
    const unsent = 'The prompt that came with that command was not sent either.';
    if (next?.needs === inputId) settleInput(record, next, { status: 'refused', why: unsent });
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
  const input = record.store.inputs.next(record.id);
  if (input?.status !== 'dispatched') return;
  const why =
    'The program ended while this was on its way. Check whether it took effect before you send it again.';
  settleInput(record, input, { status: 'uncertain', why });
}

/** Asks about the input at the head of the queue, which holds up the others meanwhile. */
function askToConfirm(record: SessionRecord, input: WaitingInput): void {
  const request = confirmationOf(record, input);
  const asked = { id: confirmationId(input.key), owner: 'confirmation', request, data: input.id };
  openRequest(record, { ...asked, holdsInput: true }, input.cause);
}

/** The owner of those requests. */
export const confirmInput: RequestOwner = (record, { id, data: inputId, answer }) =>
  record.store.transaction(() => {
    closeRequest(record, id, 'answered');
    const input = record.store.inputs.next(record.id);
    if (!input || input.id !== inputId) return;
    if (answer?.type === 'allow') record.store.inputs.save({ ...input, caution: undefined });
    else settleInput(record, input, { status: 'refused', why: 'It was denied.' });
  });

/** Asks about an input that may have run already. It stays out of the queue, so newer input does not wait for it. */
export function askToRepeat(record: SessionRecord, input: NewInput): void {
  const id = `repeat-${randomBytes(6).toString('hex')}`;
  const request = confirmationOf(record, input);
  openRequest(record, { id, owner: 'repeat', request, data: input }, input.cause);
}

/** The input that such a request asks about. */
export function inputToRepeat({ owner, data }: StoredRequest): NewInput | undefined {
  return owner === 'repeat' ? (data as NewInput) : undefined;
}

function confirmationOf(record: SessionRecord, { text, caution }: NewInput): Request {
  const isCommand = record.session.inputKind === 'commands';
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
