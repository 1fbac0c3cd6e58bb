import type { Cause } from '../../domain/actor.js';
import { messageOf } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import { slackErrorOf } from '../api.js';
import type { Receiving } from './receiving.js';

/** Audits a call that was made. It never throws: the call may have been the news that the disk is full. */
export function recordSent(
  call: Omit<EventOf<'slack.sent'>, 'kind'>,
  cause: Cause,
  { store, api, log, signal }: Receiving,
): void {
  if (api.repeatsFailure(`${call.method} ${call.channel} ${cause.trail}`, call.error)) return;
  try {
    store.disk.audit(undefined, { kind: 'slack.sent', ...call }, cause);
  } catch (error) {
    if (!signal.aborted) log.error(`Could not audit ${call.method}: ${messageOf(error)}`);
  }
}

/** Makes a call that changes something in Slack, and audits it whether or not it works. */
export async function callAudited(
  method: string,
  args: { channel?: string } & Record<string, unknown>,
  cause: Cause,
  receiving: Receiving,
): Promise<object> {
  const { channel } = args;
  try {
    const answer = await receiving.api.call(method, args, receiving.signal);
    const ts = 'ts' in answer && typeof answer.ts === 'string' ? answer.ts : undefined;
    recordSent({ method, channel, ts }, cause, receiving);
    return answer;
  } catch (error) {
    recordSent({ method, channel, error: slackErrorOf(error) ?? messageOf(error) }, cause, receiving);
    throw error;
  }
}
