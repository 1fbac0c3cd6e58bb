import type { Cause } from '../domain/actor.js';
import type { EventOf } from '../domain/events.js';
import type { SessionRecord } from './record.js';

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
