import type { Cause } from '../../domain/actor.js';
import { messageOf } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import type { Receiving } from './receiving.js';

/** Audits a call that was made. It never throws: the call may have been the news that the disk is full. */
export function recordSent(
  call: Omit<EventOf<'slack.sent'>, 'kind'>,
  cause: Cause,
  { store, log, signal }: Receiving,
): void {
  try {
    store.journal.append(undefined, { kind: 'slack.sent', ...call }, cause);
  } catch (error) {
    if (!signal.aborted) log.error(`Could not audit ${call.method}: ${messageOf(error)}`);
  }
}
