import type { SessionId } from '../domain/session.js';
import type { Statements } from './statements.js';

/** Each thread has these queues. Only posts keep their order; `aside` is reactions and tidying up. */
export const LANES = ['post', 'edit', 'aside'] as const;
export type Lane = (typeof LANES)[number];

export interface OutboxRow {
  sessionId: SessionId;
  key: string;
  lane?: Lane;
  /** Lower goes first. */
  urgency: number;
  /** Since when Slack has been behind. */
  since: number;
}

export class SlackOutbox<Row extends OutboxRow> {
  constructor(private readonly sql: Statements) {}

  /** A new key goes to the end of its thread. A known one keeps its place. */
  save(row: Row): void {
    this.sql.run(
      `INSERT INTO slack_outbox (session_id, key, lane, urgency, since, doc) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE
       SET lane = excluded.lane, urgency = excluded.urgency, since = excluded.since, doc = excluded.doc`,
      row.sessionId,
      row.key,
      row.lane,
      row.urgency,
      row.since,
      JSON.stringify(row),
    );
  }

  get(sessionId: SessionId, key: string): Row | undefined {
    return this.select('session_id = ? AND key = ?', sessionId, key)[0];
  }

  delete(sessionId: SessionId, key: string): void {
    this.sql.run('DELETE FROM slack_outbox WHERE session_id = ? AND key = ?', sessionId, key);
  }

  deleteAll(sessionId: SessionId): void {
    this.sql.run('DELETE FROM slack_outbox WHERE session_id = ?', sessionId);
  }

  /** Oldest first. */
  waiting(sessionId: SessionId, lane: Lane, limit: number): Row[] {
    return this.select('session_id = ? AND lane = ? ORDER BY id LIMIT +?', sessionId, lane, limit);
  }

  topUrgency(sessionId: SessionId, lane: Lane): number | undefined {
    const sql = 'SELECT urgency FROM slack_outbox WHERE session_id = ? AND lane = ? ORDER BY urgency LIMIT 1';
    return this.sql.get<{ urgency: number }>(sql, sessionId, lane)?.urgency;
  }

  sessionsWaiting(): SessionId[] {
    return this.sql
      .all<{ id: SessionId }>('SELECT DISTINCT session_id AS id FROM slack_outbox WHERE lane IS NOT NULL')
      .map(({ id }) => id);
  }

  /** What waits, among the parts that are at least as urgent as `urgency`. */
  backlog(urgency: number, sessionId?: SessionId): { count: number; since: number | null } {
    const sql = `SELECT count(*) AS count, min(since) AS since FROM slack_outbox
      WHERE lane IS NOT NULL AND urgency <= ? AND session_id = coalesce(?, session_id)`;
    return this.sql.get(sql, urgency, sessionId) ?? { count: 0, since: null };
  }

  private select(condition: string, ...values: unknown[]): Row[] {
    return this.sql
      .all<{ doc: string }>(`SELECT doc FROM slack_outbox WHERE ${condition}`, ...values)
      .map((row) => JSON.parse(row.doc));
  }
}
