import type { Cause } from '../domain/actor.js';
import type { Answer, Request } from '../domain/request.js';
import type { SessionId } from '../domain/session.js';
import type { NewInput } from './input-table.js';
import { type Redact, redactedJson } from './redact-strings.js';
import type { Statements } from './statements.js';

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
