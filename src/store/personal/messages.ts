import { type Delivery, sortable } from '../../domain/personal.js';
import type { Statements } from '../statements.js';

/** In Slack, `user` and `hero` are the same account. */
export type Author = 'user' | 'hero' | 'other';

export class SeenMessages {
  constructor(private readonly sql: Statements) {}

  record(channel: string, ts: string, threadTs: string, author: Author): void {
    const sql =
      'REPLACE INTO personal_messages (channel, ts, thread_ts, author, seen_at) VALUES (?, ?, ?, ?, ?)';
    this.sql.run(sql, channel, sortable(ts), sortable(threadTs), author, Date.now());
  }

  authorOf(channel: string, ts: string): Author | undefined {
    const sql = 'SELECT author FROM personal_messages WHERE channel = ? AND ts = ?';
    return this.sql.get<{ author: Author }>(sql, channel, sortable(ts))?.author;
  }

  /** Whether the user has written since: in its thread or, in a DM, outside any thread. */
  userAnswered({ channel, ts, threadTs, scope }: Delivery): boolean {
    const sql = `SELECT 1 FROM personal_messages
      WHERE channel = ? AND ts > ? AND author = 'user' AND (thread_ts = ? OR (? = 'dm' AND thread_ts = ts))`;
    return this.sql.get(sql, channel, sortable(ts), sortable(threadTs), scope) !== undefined;
  }

  /** The user's own newest message there. */
  lastOfUser(channel: string): string | undefined {
    const sql = `SELECT ts FROM personal_messages WHERE channel = ? AND author = 'user' ORDER BY ts DESC LIMIT 1`;
    return this.sql.get<{ ts: string }>(sql, channel)?.ts;
  }

  prune(before: number): void {
    this.sql.run('DELETE FROM personal_messages WHERE seen_at < ?', before);
  }
}
