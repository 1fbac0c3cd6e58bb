import type { HoldReason } from '../domain/events.js';
import { takesInput } from '../domain/lifecycle.js';
import type { Driver } from '../runtimes/runtime.js';
import type { WaitingInput } from '../store/input-table.js';
import { perform } from './actions.js';
import { askToConfirm, holdInput, markDispatched, settleInput, takeBack } from './inputs.js';
import type { SessionRecord } from './record.js';
import { runtimeRequests } from './requests.js';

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
