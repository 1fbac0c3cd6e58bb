import type { Cause } from '../domain/actor.js';
import { HeroError } from '../domain/errors.js';
import type { EventOf } from '../domain/events.js';
import type { Answer, Request } from '../domain/request.js';
import type { StoredRequest } from '../store/request-table.js';
import type { SessionRecord } from './record.js';

export function openRequest(
  record: SessionRecord,
  asked: Omit<StoredRequest, 'status'>,
  cause?: Cause,
): void {
  const { store, id } = record;
  if (store.requests.get(id, asked.id)) return;
  store.transaction(() => {
    store.requests.save(id, { ...asked, status: 'open' });
    record.append({ kind: 'request.opened', requestId: asked.id, request: asked.request }, cause);
  });
}

export function closeRequest(
  record: SessionRecord,
  requestId: string,
  how: EventOf<'request.closed'>['how'],
  cause?: Cause,
): void {
  const { store, id } = record;
  const stored = store.requests.get(id, requestId);
  if (!stored || stored.status === 'closed') return;
  store.transaction(() => {
    store.requests.save(id, { ...stored, status: 'closed' });
    record.append({ kind: 'request.closed', requestId, how }, how === 'answered' ? stored.answeredBy : cause);
  });
}

/** The requests that the runtime waits on, as against Hero's own questions about an input. */
export function runtimeRequests({ store, id }: Pick<SessionRecord, 'store' | 'id'>): StoredRequest[] {
  return store.requests.pending(id).filter(({ inputId }) => inputId === undefined);
}

export function withdrawRequests(record: SessionRecord): void {
  for (const { id } of runtimeRequests(record)) closeRequest(record, id, 'withdrawn');
}

/** Stores the first answer to a request, and refuses any later one. */
export function storeAnswer(
  record: SessionRecord,
  requestId: string,
  answer: Answer,
  cause: Cause,
): StoredRequest {
  const { store, id } = record;
  const stored = store.requests.get(id, requestId);
  if (stored?.status !== 'open') {
    throw new HeroError('wrong_state', 'That request is already settled, so this answer changed nothing.');
  }
  const misfit = whyNot(stored.request, answer);
  if (misfit) throw new HeroError('invalid_input', misfit);

  const answered: StoredRequest = { ...stored, status: 'answered', answer, answeredBy: cause };
  store.transaction(() => {
    store.requests.save(id, answered);
    record.append({ kind: 'request.answered', requestId, answer }, cause);
  });
  return answered;
}

function whyNot(request: Request, answer: Answer): string | undefined {
  if (request.type === 'dialog') return 'This is a dialog on the screen. Answer it with `!key`.';
  if (answer.type === 'deny') return undefined;
  if (request.type === 'question') {
    const complete = answer.type === 'answers' && answer.answers.length === request.questions.length;
    return complete ? undefined : `Give an answer to each of its ${request.questions.length} questions.`;
  }
  if (answer.type === 'answers') return 'This is not a question. Allow it or deny it.';
  if (answer.scope === 'session' && request.type === 'approval' && !request.sessionScope) {
    return 'This can only be allowed once.';
  }
  return undefined;
}
