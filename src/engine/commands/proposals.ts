// How a feature asks before it acts: a card that shows exactly what will happen, and a function for the click.

import type { Reply } from '../../api/engine.js';
import { type Cause, HERO } from '../../domain/actor.js';
import { sha256 } from '../../domain/digest.js';
import type { EventOf, NoticeExtras } from '../../domain/events.js';
import type { Proposal } from '../../domain/request.js';
import type { Session } from '../../domain/session.js';
import { inertJson } from '../../policy/untrusted.js';
import { noteForAgent } from '../sessions/inputs.js';
import { SessionRecord } from '../sessions/record.js';
import { closeRequest, openRequest } from '../sessions/requests.js';
import type { Services, SessionContext } from './command.js';

/** What a feature works with, whether a verb or a click has set it going. */
export interface FeatureContext extends Services {
  session: Session;
  /** Who gave the verb or the click, and the trace that the card belongs to. */
  cause: Cause;
  /** The request that was answered, if a click set it going. */
  requestId?: string;
}

export interface Decision {
  choice: string;
  /** Each field's value, edited or not. */
  fields: Record<string, string>;
}

/** One kind of proposal. `Data` is what its card was made from, as JSON. */
export interface ProposalKind<Data = unknown> {
  name: string;
  /**
   * Called once someone has gone ahead, and again after a crash, so it looks before it acts. It also checks that
   * what the card showed still holds. A `HeroError` that it throws is shown in the thread.
   */
  act(context: FeatureContext, data: Data, decision: Decision): Promise<void>;
}

export function featureContext(context: SessionContext): FeatureContext {
  const { actor, traceId } = context.caller;
  return { ...context, cause: { actor, traceId } };
}

/** Opens a card, in place of the session's earlier one of this kind. Idempotent for one cause. */
export function propose<Data>(
  { store, session, cause, requestId: answered }: FeatureContext,
  { name }: ProposalKind<Data>,
  card: Omit<Proposal, 'type'>,
  data: Data,
): Reply {
  const record = new SessionRecord(store, session.id);
  const requestId = `${name}-${sha256(`${cause.traceId} ${answered}`).slice(0, 8)}`;
  store.transaction(() => {
    if (store.requests.get(session.id, requestId)) return;
    for (const { id, owner, status } of store.requests.pending(session.id))
      if (owner === name && status === 'open') closeRequest(record, id, 'withdrawn');
    openRequest(record, { id: requestId, owner: name, request: { type: 'proposal', ...card }, data }, cause);
  });
  const request = store.requests.get(session.id, requestId)?.request;
  if (request?.type !== 'proposal') throw new Error(`The request ${requestId} is no proposal.`);
  return {
    text: '',
    data: { session: session.id, request: requestId, ...request },
    proposal: { sessionId: session.id, requestId, request },
  };
}

/** Says what came of a click, and closes its card with that, so that a crash repeats neither. */
export function conclude(
  { store, session, cause, requestId }: FeatureContext,
  level: EventOf<'notice'>['level'],
  text: string,
  extras: NoticeExtras = {},
): void {
  const record = new SessionRecord(store, session.id);
  store.transaction(() => {
    record.notify(level, text, { ...extras, cause: { actor: HERO, traceId: cause.traceId } });
    if (!requestId) return;
    closeRequest(record, requestId, 'answered');
    if (record.bookkeeping.outlastedCard === requestId)
      noteForAgent(
        record,
        `the user has answered the card that you asked for. The outcome: ${inertJson(text)}`,
      );
  });
}

export function registerProposals(kinds: readonly ProposalKind[], services: Services): void {
  for (const kind of kinds) {
    services.sessions.addRequestOwner(kind.name, async ({ session }, stored) => {
      const { id: requestId, request, answer, answeredBy, traceId, data } = stored;
      if (request.type !== 'proposal' || answer?.type !== 'allow' || !answeredBy) return;
      const shown = Object.fromEntries((request.fields ?? []).map(({ name, value }) => [name, value]));
      await kind.act({ ...services, session, requestId, cause: { actor: answeredBy.actor, traceId } }, data, {
        choice: answer.choice ?? request.choices[0] ?? '',
        fields: { ...shown, ...answer.fields },
      });
    });
  }
}
