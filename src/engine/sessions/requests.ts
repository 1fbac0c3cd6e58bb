import { type Cause, HERO } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import { readForm } from '../../domain/form.js';
import type { Answer, Request } from '../../domain/request.js';
import { count } from '../../domain/text.js';
import { RUNTIME, type Store, type StoredRequest, type WaitingInput } from '../store.js';
import type { SessionRecord } from './record.js';

/** A request that closes within this time of a key press was closed by it. */
const KEYS_TAKE_MS = 15_000;
const MOST_REASONS = 20;
/** A turn whose start the database has lost is reported again within this time. */
const CATCH_UP_MS = 60_000;

/**
 * Acts on the answer to a feature's request, which is on disk by then. The request closes when this returns. After
 * a crash it is called again, so it looks before it acts. A `HeroError` that it throws is shown in the thread.
 */
export type RequestOwner = (record: SessionRecord, request: StoredRequest) => void | Promise<void>;

/** Idempotent: an id that was used before opens nothing. */
export function openRequest(
  record: SessionRecord,
  asked: Pick<StoredRequest, 'id' | 'owner' | 'request' | 'data' | 'holdsInput'>,
  cause?: Cause,
): void {
  const { store, id } = record;
  if (store.requests.get(id, asked.id)) return;
  store.transaction(() => {
    store.requests.save(id, { ...asked, traceId: cause?.traceId, status: 'open' });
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
    store.requests.save(id, { ...stored, data: undefined, status: 'closed' });
    if (how === 'answered') settleReasons(record, stored);
    const closing = how === 'terminal' ? settledElsewhere(stored, cause) : { how, cause };
    const by = how === 'answered' ? (stored.answeredBy ?? stored.pressed) : closing.cause;
    record.append({ kind: 'request.closed', requestId, how: closing.how }, inTraceOf(stored, by));
  });
}

/** What becomes of a request is part of the trace that led to it, whoever settles it. */
function inTraceOf(request: StoredRequest, { actor, traceId }: Cause = { actor: HERO }): Cause {
  return { actor, traceId: request.traceId ?? traceId };
}

/** A runtime takes any answer that it was not given for one at the terminal. Hero may know better. */
function settledElsewhere(
  { request, pressed, answerMayBeLost }: StoredRequest,
  cause?: Cause,
): { how: EventOf<'request.closed'>['how']; cause?: Cause } {
  if (pressed && Math.abs(Date.now() - pressed.at) < KEYS_TAKE_MS) {
    // Escape is the only key that Hero presses in any other request.
    return { how: request.type === 'dialog' ? 'answered' : 'withdrawn', cause: pressed };
  }
  return answerMayBeLost ? { how: 'unknown' } : { how: 'terminal', cause };
}

export function noteKeysPressed(record: SessionRecord, { actor, traceId }: Cause): void {
  for (const request of runtimeRequests(record))
    record.store.requests.save(record.id, { ...request, pressed: { actor, traceId, at: Date.now() } });
}

export function runtimeRequests({ store, id }: Pick<SessionRecord, 'store' | 'id'>): StoredRequest[] {
  return store.requests.pending(id).filter(({ owner }) => owner === RUNTIME);
}

export function withdrawRequests(record: SessionRecord): void {
  for (const { id } of runtimeRequests(record)) closeRequest(record, id, 'withdrawn');
}

/** Stores the first answer to a request, and refuses any later one. */
export function storeAnswer(record: SessionRecord, requestId: string, given: Answer, cause: Cause): void {
  const { store, id } = record;
  const stored = store.requests.get(id, requestId);
  if (stored?.status !== 'open') {
    throw new HeroError('wrong_state', 'That request is already settled, so this answer changed nothing.');
  }
  const problem = whyInvalid(stored.request, given);
  if (problem) throw new HeroError('invalid_input', problem);

  const reasons = given.type === 'deny' ? heldReplies(record, stored) : [];
  const reason = [given.type === 'deny' && given.reason, ...reasons.map(({ text }) => text)].filter(Boolean);
  const answer: Answer = reasons.length > 0 ? { type: 'deny', reason: reason.join('\n\n') } : given;
  const reasonInputs = reasons.map((input) => input.id);
  const answered: StoredRequest = { ...stored, status: 'answered', answer, answeredBy: cause, reasonInputs };
  store.transaction(() => {
    store.requests.save(id, answered);
    record.append({ kind: 'request.answered', requestId, answer }, inTraceOf(stored, cause));
  });
}

/**
 * The plain replies at the head of the queue, which would otherwise reach the agent only after it has acted on the
 * denial. A form's server is told no reason.
 */
function heldReplies({ store, id }: SessionRecord, { owner, request }: StoredRequest): WaitingInput[] {
  if (owner !== RUNTIME || request.type === 'dialog' || (request.type === 'question' && request.form))
    return [];
  if (agentHasBacklog(store, id)) return [];
  const taken = store.requests.pending(id).flatMap(({ reasonInputs = [] }) => reasonInputs);
  const waiting = store.inputs.waiting(id, MOST_REASONS).filter((input) => !taken.includes(input.id));
  const end = waiting.findIndex(
    ({ status, action, command, caution, summary, mayBeCommand }) =>
      status !== 'queued' || action || command || caution || summary || mayBeCommand,
  );
  return end === -1 ? waiting : waiting.slice(0, end);
}

export function goesWithDenial(record: SessionRecord, inputId: number): boolean {
  const open = runtimeRequests(record).filter(({ status }) => status === 'open');
  return open.some((request) => heldReplies(record, request).some(({ id }) => id === inputId));
}

/** Whether an earlier reply may wait in the agent's own queue, which a denial's reason would overtake. */
function agentHasBacklog({ journal, state }: Store, sessionId: string): boolean {
  const [turn] = journal.read({ sessionId, kinds: ['turn.started'], newestFirst: true, limit: 1 });
  if (turn?.event.kind !== 'turn.started') return false;
  const rollback = state.get('rollback');
  if (rollback && turn.at < rollback.foundAt + CATCH_UP_MS) return true;
  const idsOf = (kind: string): number[] =>
    journal
      .read({ sessionId, kinds: [kind], after: turn.seq, newestFirst: true })
      .flatMap(({ event }) => ('inputId' in event ? event.inputId : []));
  const read = new Set([...(turn.event.inputs ?? []), ...idsOf('input.joined')]);
  return idsOf('input.accepted').some((inputId) => !read.has(inputId));
}

/** The agent has them now. Had the denial not taken effect, they would still wait, and go as prompts. */
function settleReasons(record: SessionRecord, { reasonInputs = [] }: StoredRequest): void {
  if (reasonInputs.length === 0) return;
  const { turnId } = record.session;
  for (const { id: inputId, source, cause } of record.store.inputs.waiting(record.id)) {
    if (!reasonInputs.includes(inputId)) continue;
    record.store.inputs.settle(inputId, 'accepted');
    record.append({ kind: 'input.dispatched', inputId }, cause);
    if (turnId) record.append({ kind: 'input.joined', inputId, turnId }, cause);
    record.append({ kind: 'input.accepted', inputId, source }, cause);
  }
}

function whyInvalid(request: Request, answer: Answer): string | undefined {
  if (request.type === 'dialog') return 'This is a dialog on the screen. Answer it with `!key`.';
  if (answer.type === 'deny') return undefined;
  if (request.type === 'question') {
    const { questions, form } = request;
    const incomplete = `Give an answer to each of its ${count(questions.length, 'question')}.`;
    if (answer.type !== 'answers' || answer.answers.length !== questions.length) return incomplete;
    if (!form) return answer.answers.some((given) => given.length === 0) ? incomplete : undefined;
    const read = readForm(questions, answer.answers);
    return 'problem' in read ? read.problem : undefined;
  }
  if (answer.type === 'answers') return 'This is not a question. Allow it or deny it.';
  if (request.type === 'proposal') {
    const { choices, fields = [] } = request;
    if (answer.choice !== undefined && !choices.includes(answer.choice))
      return `Choose one of: ${choices.join(', ')}.`;
    const unknown = Object.keys(answer.fields ?? {}).find(
      (name) => !fields.some((field) => field.name === name),
    );
    if (unknown !== undefined) return `This card has no field \`${unknown}\`.`;
    const empty = fields.find(({ name, optional }) => !optional && answer.fields?.[name]?.trim() === '');
    return empty && `Fill in "${empty.label}" first.`;
  }
  if (answer.scope === 'session' && request.type === 'approval' && !request.sessionScope) {
    return 'This can only be allowed once.';
  }
  return undefined;
}
