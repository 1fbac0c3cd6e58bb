// Counts and look-ups across all sessions. Each is answered from an index, however long the journal is.

import type { Session, SessionId, State } from '../../domain/session.js';
import type { Store } from '../store.js';

/** The first entry at or after `time`, or else the number that the next entry will get. */
export function seqAt({ sql, journal }: Store, time: number): number {
  const first = sql.get<{ seq: number }>(
    'SELECT seq FROM journal WHERE at >= ? ORDER BY at, seq LIMIT 1',
    time,
  );
  return first?.seq ?? journal.lastSeq() + 1;
}

export function turnsBetween(store: Store, since: number, until: number): number {
  const sql = `SELECT count(*) AS n FROM journal WHERE kind = 'turn.started' AND seq >= ? AND seq < ?`;
  return store.sql.get<{ n: number }>(sql, seqAt(store, since), seqAt(store, until))?.n ?? 0;
}

export function sessionsChangedAfter({ sql }: Store, seq: number): SessionId[] {
  return sql
    .all<{ id: SessionId }>(
      'SELECT DISTINCT session_id AS id FROM journal NOT INDEXED WHERE seq > ? AND session_id IS NOT NULL',
      seq,
    )
    .map(({ id }) => id);
}

export function sessionsByState({ sql }: Store): Map<string, number> {
  const rows = sql.all<{ state: State; n: number }>(
    'SELECT state, count(*) AS n FROM sessions GROUP BY state',
  );
  return new Map(rows.map(({ state, n }) => [state, n]));
}

/** The session of each request that waits for an answer. */
export function askingSessions({ sql }: Store): SessionId[] {
  return sql
    .all<{ id: SessionId }>(
      `SELECT session_id AS id FROM requests WHERE status <> 'closed' AND status = 'open'`,
    )
    .map(({ id }) => id);
}

export function waitingInputs({ sql }: Store): number {
  return sql.get<{ n: number }>('SELECT count(*) AS n FROM inputs WHERE doc IS NOT NULL')?.n ?? 0;
}

/** The start of what a session was first asked, if that was among its first entries. */
export function firstInput({ sql }: Store, id: SessionId): string | undefined {
  return sql.get<{ text: string }>(
    `SELECT substr(body ->> 'text', 1, 160) AS text FROM journal
     WHERE seq IN (SELECT seq FROM journal WHERE session_id = ? ORDER BY seq LIMIT 30)
       AND +kind IN ('input.queued', 'prompt.typed') AND body IS NOT NULL ORDER BY seq LIMIT 1`,
    id,
  )?.text;
}

/** Those with a turn under way, or with input that waits. */
export function sessionsAtWork({ sessions, inputs }: Store): Session[] {
  return sessions.current().filter(({ id, turnId }) => turnId || inputs.countWaiting(id) > 0);
}
