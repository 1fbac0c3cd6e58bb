import type { State } from '../domain/lifecycle.js';
import type { Session, SessionId } from '../domain/session.js';
import type { Statements } from './statements.js';

export class SessionTable {
  constructor(private readonly sql: Statements) {}

  insert(session: Session, trail?: string): void {
    this.sql.run(
      'INSERT INTO sessions (id, doc, trail) VALUES (?, ?, ?)',
      session.id,
      JSON.stringify(session),
      trail,
    );
  }

  /** A field given as `undefined` is removed. Only the session manager changes `state`. */
  update(id: SessionId, changes: Partial<Session>): void {
    const doc = JSON.stringify({ ...this.get(id), ...changes });
    this.sql.run('UPDATE sessions SET doc = ? WHERE id = ?', doc, id);
  }

  get(id: SessionId): Session | undefined {
    return this.select('id = ?', id)[0];
  }

  byTrail(trail: string): Session | undefined {
    return this.select('trail = ?', trail)[0];
  }

  /** The newest session of a Slack thread. */
  byThread(channel: string, threadTs: string): Session | undefined {
    return this.select('channel = ? AND thread_ts = ?', channel, threadTs).at(-1);
  }

  /** Every session that is not archived, oldest first. */
  current(): Session[] {
    return this.select(`state < 'archived' OR state > 'archived'`);
  }

  inState(state: State): Session[] {
    return this.select('state = ?', state);
  }

  /** Those with an input or a request that is not settled. */
  withWorkWaiting(): SessionId[] {
    const sql = `SELECT session_id AS id FROM inputs WHERE doc IS NOT NULL
      UNION SELECT session_id FROM requests WHERE status <> 'closed'`;
    return this.sql.all<{ id: SessionId }>(sql).map(({ id }) => id);
  }

  private select(condition: string, ...values: unknown[]): Session[] {
    return this.sql
      .all<{ doc: string }>(`SELECT doc FROM sessions WHERE ${condition} ORDER BY +rowid`, ...values)
      .map((row) => JSON.parse(row.doc));
  }
}
