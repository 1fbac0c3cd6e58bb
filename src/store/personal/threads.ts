import { type Scope, type ThreadAddress, threadKey } from '../../domain/personal.js';
import type { Session, SessionId } from '../../domain/session.js';
import type { Store } from '../store.js';

export interface PersonalThread extends ThreadAddress {
  scope: Scope;
}

/** Which session serves which thread. */
export class PersonalThreads {
  constructor(private readonly store: Store) {}

  bind(sessionId: SessionId, { workspace, channel, threadTs, scope }: PersonalThread): void {
    const thread = { workspace, channel, threadTs, scope };
    const sql = 'INSERT OR IGNORE INTO personal_threads (session_id, key, doc) VALUES (?, ?, ?)';
    this.store.sql.run(sql, sessionId, threadKey(thread), JSON.stringify(thread));
  }

  threadOf(sessionId: SessionId): PersonalThread | undefined {
    const sql = 'SELECT doc FROM personal_threads WHERE session_id = ?';
    const row = this.store.sql.get<{ doc: string }>(sql, sessionId);
    return row && JSON.parse(row.doc);
  }

  /** The thread's newest session, unless it has ended. */
  sessionOf(thread: ThreadAddress): Session | undefined {
    const sql = 'SELECT session_id AS id FROM personal_threads WHERE key = ? ORDER BY rowid DESC LIMIT 1';
    const row = this.store.sql.get<{ id: string }>(sql, threadKey(thread));
    const session = row && this.store.sessions.get(row.id);
    return session?.endedAt ? undefined : session;
  }

  /** The sessions that other people's messages started, and that have not ended. */
  forOthers(): Session[] {
    return this.store.sessions
      .current()
      .filter(({ id, endedAt }) => !endedAt && (this.threadOf(id)?.scope ?? 'self') !== 'self');
  }
}
