// Applies the response mode to each finished answer.

import { type Delivery, isAfter } from '../../domain/personal.js';
import { DAY_MS } from '../../domain/time.js';
import { modeNow } from '../../policy/response-modes.js';
import type { PersonalContext } from './context.js';
import { confirmationNote, note } from './notes.js';
import { inert, replyPieces, sendable } from './wording.js';

/** To one person in one conversation, since the user last wrote there. It ends a loop of two responders. */
const MOST_AUTOMATIC_SENDS = 10;
const COUNTED_MS = DAY_MS;

/** Whether a direct send is about to go, so that it is worth looking for an answer of the user's first. */
export function sendIsDue(context: PersonalContext): boolean {
  const isAutomatic = (delivery: Delivery): boolean =>
    !delivery.confirmed && ['acknowledge', 'auto-send'].includes(modeNow(delivery, context.personal()));
  return context.deliveries
    .inStatus('answered')
    .some((each) => isAutomatic(each) && graceIsOver(context, each));
}

export function applyModes(context: PersonalContext, sweptAt: number): void {
  for (const delivery of context.deliveries.inStatus('answered')) {
    context.db.transaction(() => applyMode(context, delivery, sweptAt));
  }
}

function applyMode(context: PersonalContext, delivery: Delivery, sweptAt: number): void {
  const { deliveries, messages, codes, personal } = context;
  const { traceId } = delivery;
  const mode = modeNow(delivery, personal());
  if (delivery.confirmed) send(context, delivery);
  else if (mode === 'observe') deliveries.settle(traceId, 'observed');
  else if (mode === 'draft') draft(context, delivery);
  else if (mode === 'ask-to-send') {
    const code = codes.issue({ type: 'send', traceId });
    deliveries.update(traceId, { status: 'asking', code });
    note(context, confirmationNote(delivery, code));
  } else if (messages.userAnswered(delivery)) deliveries.settle(traceId, 'yielded', 'You answered first.');
  else if (graceIsOver(context, delivery, sweptAt)) {
    const why = `${MOST_AUTOMATIC_SENDS} automatic replies have gone to this person since you last wrote there.`;
    if (automaticSends(context, delivery) < MOST_AUTOMATIC_SENDS) send(context, delivery);
    else if (mode === 'acknowledge') deliveries.settle(traceId, 'ignored', why);
    else draft(context, delivery, why);
  }
}

function graceIsOver({ personal }: PersonalContext, { receivedAt }: Delivery, at = Date.now()): boolean {
  return at >= receivedAt + personal().graceSecs * 1000;
}

function automaticSends({ deliveries, messages }: PersonalContext, { sender, channel }: Delivery): number {
  const lastOfUser = messages.lastOfUser(channel) ?? '0';
  return deliveries
    .from(sender, Date.now() - COUNTED_MS)
    .filter((each) => each.automatic && each.channel === channel && isAfter(each.ts, lastOfUser)).length;
}

function send({ redact, deliveries, outbox, personal }: PersonalContext, delivery: Delivery): void {
  const { traceId, channel, threadTs, answer = '', confirmed } = delivery;
  deliveries.update(traceId, { status: 'sending', automatic: !confirmed });
  for (const text of replyPieces(redact(answer), personal().disclosure)) {
    outbox.add({ as: 'message', channel, threadTs, text, answers: traceId });
  }
}

function draft({ deliveries, outbox }: PersonalContext, delivery: Delivery, why?: string): void {
  const { traceId, channel, threadTs, answer = '' } = delivery;
  deliveries.update(traceId, { status: 'sending', why });
  outbox.add({ as: 'draft', channel, threadTs, text: inert(sendable(answer)), answers: traceId });
}
