import type { Cause } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import type { Answer, Request } from '../../domain/request.js';
import type { SessionId } from '../../domain/session.js';
import type { Statements } from '../../store/database.js';
import { type Redact, redactedJson } from '../../store/redact-strings.js';
import type { NewInput } from './inputs.js';
import type { SessionRecord } from './record.js';

/** A request that closes within this time of a key press was closed by it. */
const KEYS_TAKE_MS = 15_000;

export interface StoredRequest {
  id: string;
  /** `answered`: the answer is stored, and the runtime may not have it yet. */
  status: 'open' | 'answered' | 'closed';
  /** Redacted. */
  request: Request;
  /** Set when Hero itself asks whether to deliver this input. */
  inputId?: number;
  /** Set when Hero asks whether to run an input that may have run before. It is not in the queue meanwhile. */
  input?: NewInput;
  /** Who last pressed keys through Hero while it was open, and when. */
  pressed?: Cause & { at: number };
  /** It was open where the database lost its newest entries, so its answer may be among them. */
  answerMayBeLost?: boolean;
  answer?: Answer;
  answeredBy?: Cause;
}

export class RequestTable {
  constructor(
    private readonly sql: Statements,
    private readonly redact: Redact,
  ) {}

  save(sessionId: SessionId, { id, status, request, ...rest }: StoredRequest): void {
    this.sql.run(
      `INSERT INTO requests (session_id, id, status, doc) VALUES (?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET status = excluded.status, doc = excluded.doc`,
      sessionId,
      id,
      status,
      JSON.stringify({ ...rest, request: JSON.parse(redactedJson(request, this.redact)) }),
    );
  }

  get(sessionId: SessionId, id: string): StoredRequest | undefined {
    return this.select('session_id = ? AND id = ?', sessionId, id)[0];
  }

  /** Those that are open or answered, oldest first. */
  pending(sessionId: SessionId): StoredRequest[] {
    return this.select(`session_id = ? AND status <> 'closed'`, sessionId);
  }

  /** The pending ones that hold up the session's input. */
  blocking(sessionId: SessionId): StoredRequest[] {
    return this.pending(sessionId).filter(({ input }) => !input);
  }

  /** Those that wait for a person, oldest first. */
  open(sessionId: SessionId): StoredRequest[] {
    return this.pending(sessionId).filter(({ status }) => status === 'open');
  }

  lastPlan(sessionId: SessionId): string | undefined {
    const request = this.select(`session_id = ? AND doc ->> '$.request.type' = 'plan'`, sessionId).at(
      -1,
    )?.request;
    return request?.type === 'plan' ? request.markdown : undefined;
  }

  private select(condition: string, ...values: unknown[]): StoredRequest[] {
    return this.sql
      .all<{ id: string; status: StoredRequest['status']; doc: string }>(
        `SELECT id, status, doc FROM requests WHERE ${condition} ORDER BY rowid`,
        ...values,
      )
      .map(({ id, status, doc }) => ({ ...JSON.parse(doc), id, status }));
  }
}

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
    store.requests.save(id, { ...stored, input: undefined, status: 'closed' });
    const closing = how === 'terminal' ? settledElsewhere(stored, cause) : { how, cause };
    const by = how === 'answered' ? (stored.answeredBy ?? stored.pressed) : closing.cause;
    record.append({ kind: 'request.closed', requestId, how: closing.how }, by);
  });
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

export function noteKeysPressed(record: SessionRecord, { actor, trail }: Cause): void {
  for (const request of runtimeRequests(record))
    record.store.requests.save(record.id, { ...request, pressed: { actor, trail, at: Date.now() } });
}

/** The requests that the runtime waits on, as against Hero's own questions about an input. */
export function runtimeRequests({ store, id }: Pick<SessionRecord, 'store' | 'id'>): StoredRequest[] {
  return store.requests.pending(id).filter(({ inputId, input }) => inputId === undefined && !input);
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
