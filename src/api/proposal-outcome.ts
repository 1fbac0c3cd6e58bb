import type { EventOf } from '../domain/events.js';
import type { Engine, Reply } from './engine.js';
import { batchesAfter } from './journal-reader.js';

const WAIT_MS = 20_000;
const KINDS = ['notice', 'request.opened', 'request.answered', 'request.closed'];

export type Card = NonNullable<Reply['proposal']>;

export interface Outcome {
  /** `done` only if Hero did all that the card showed. */
  status: 'done' | 'failed' | 'cancelled' | 'replaced';
  /** What Hero said of it. */
  notices: EventOf<'notice'>[];
  /** The card that has taken its place, because things had moved. */
  next?: Card;
}

/** Waits for what becomes of a card that was open at the journal's place `after`. Nothing if `signal` aborts first. */
export async function outcomeOf(
  engine: Pick<Engine, 'follow'>,
  { sessionId, requestId }: Pick<Card, 'sessionId' | 'requestId'>,
  after: number,
  signal?: AbortSignal,
): Promise<Outcome | undefined> {
  const notices: Outcome['notices'] = [];
  let answered: { traceId?: string; goesAhead: boolean } | undefined;
  let next: Card | undefined;

  for await (const batch of batchesAfter(
    engine,
    { sessionId, after, kinds: KINDS, waitMs: WAIT_MS },
    signal,
  )) {
    for (const { event, traceId } of batch.entries) {
      if (event.kind === 'request.answered' && event.requestId === requestId)
        answered = { traceId, goesAhead: event.answer.type === 'allow' };
      if (event.kind === 'request.closed' && event.requestId === requestId) {
        if (next || !answered) return { status: 'replaced', notices, next };
        if (!answered.goesAhead) return { status: 'cancelled', notices };
        return { status: notices.every(({ level }) => level === 'info') ? 'done' : 'failed', notices };
      }
      if (!answered || traceId !== answered.traceId) continue;
      if (event.kind === 'notice') notices.push(event);
      if (event.kind === 'request.opened' && event.request.type === 'proposal')
        next = { sessionId, requestId: event.requestId, request: event.request };
    }
  }
  return undefined;
}

export function noticeInWords({ text, block, link }: EventOf<'notice'>): string {
  return [text, block, link?.url].filter(Boolean).join('\n');
}
