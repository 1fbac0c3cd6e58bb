// Removes old text from the database. Journal rows stay, so the chain stays whole.

import { type Cause, HERO } from '../../domain/actor.js';
import { type HeroEvent, INPUT_TEXT_KINDS, TEXT_KINDS } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import { countLines } from '../../domain/text.js';
import type { Store } from '../store.js';

/** One batch is one transaction, during which the daemon does nothing else. */
const BATCH_ROWS = 500;
const BATCH_BYTES = 2 * 1024 * 1024;
/** However young they are, no more entries without a session keep their text. */
export const KEPT_LOOSE_ENTRIES = 100_000;

const LOOSE_CURSOR = 'retention';
/** Ten times the text of 200,000 short lines. */
export const KEPT_OUTPUT_BYTES = 16 * 1024 * 1024;
/** Pruning goes a little further than it must, so that it is seldom needed. */
const PRUNE_TO_BYTES = 12 * 1024 * 1024;

/** Sessions archived by `cutoff` that have text left, which a late reply can add at any time. */
export function expiredSessions(store: Store, cutoff: number): { id: SessionId }[] {
  return store.db.all(
    `SELECT id FROM sessions WHERE state = 'archived' AND doc ->> 'archivedAt' <= ?
       AND (doc ->> 'prunedThrough' IS NULL OR EXISTS (
         SELECT 1 FROM journal WHERE session_id = sessions.id AND seq > sessions.doc ->> 'prunedThrough'
           AND +kind IN (SELECT value FROM json_each(?))))`,
    cutoff,
    JSON.stringify(TEXT_KINDS),
  );
}

/** The `seq` up to which entries without a session are too old or too many. */
export function looseEntriesDue({ db }: Store, cutoff: number): number {
  const old = db.get<{ seq: number }>(
    'SELECT seq FROM journal WHERE at <= ? ORDER BY at DESC, seq DESC LIMIT 1',
    cutoff,
  );
  const surplus = db.get<{ seq: number }>(
    'SELECT seq FROM journal WHERE session_id IS NULL ORDER BY seq DESC LIMIT 1 OFFSET ?',
    KEPT_LOOSE_ENTRIES,
  );
  return Math.max(old?.seq ?? 0, surplus?.seq ?? 0);
}

/** Removes what the engine keeps of a session, apart from its own row and its journal entries. */
export function dropSessionRows({ db }: Store, id: SessionId): void {
  db.erasing(() => {
    for (const table of ['requests', 'inputs']) db.run(`DELETE FROM ${table} WHERE session_id = ?`, id);
    for (const table of ['checkpoints', 'workspace_baselines', 'pull_requests', 'usage_totals'])
      db.run(`DELETE FROM ${table} WHERE key = ?`, id);
    db.run(`UPDATE sessions SET bookkeeping = '{}', doc = json_remove(doc, '$.title') WHERE id = ?`, id);
  });
}

/**
 * Removes the text of the next few entries, up to `lastSeq`, of a session or of no session, and journals that.
 * Returns how many lost their text, or nothing once none is left to look at.
 */
export function pruneBatch(
  store: Store,
  id: SessionId | undefined,
  lastSeq: number,
  cause: Cause,
): number | undefined {
  return store.db.erasing(() => {
    const after = id ? store.sessions.get(id)?.prunedThrough : store.db.cursors.get(LOOSE_CURSOR);
    const rows = store.db.all<{ seq: number; kind: HeroEvent['kind']; bytes: number | null }>(
      `SELECT seq, kind, octet_length(body) AS bytes FROM journal
       WHERE session_id IS ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?`,
      id,
      after ?? 0,
      lastSeq,
      BATCH_ROWS,
    );
    if (rows.length === 0) return undefined;

    const kinds = new Set<string>();
    const gists: Record<number, string> = {};
    const gone = { throughSeq: 0, bytes: 0, lines: 0 };
    let count = 0;
    for (const { seq, kind, bytes } of rows) {
      if (gone.bytes >= BATCH_BYTES) break;
      gone.throughSeq = seq;
      if (bytes === null || !TEXT_KINDS.includes(kind)) continue;
      const gist = gistOf(store, seq);
      if (gist) gists[seq] = gist;
      store.db.run('UPDATE journal SET body = NULL WHERE seq = ?', seq);
      kinds.add(kind);
      gone.bytes += bytes;
      count++;
    }

    if (id) store.sessions.update(id, { prunedThrough: gone.throughSeq });
    else store.db.cursors.set(LOOSE_CURSOR, gone.throughSeq);
    if (count > 0)
      store.journal.append(id, { kind: 'journal.pruned', kinds: [...kinds], ...gone, gists }, cause);
    return count;
  });
}

/** The one word that says what was done: a verb, or an answer such as `allow`. */
function gistOf({ db }: Store, seq: number): string | undefined {
  const row = db.get<{ gist: string | null }>(
    `SELECT coalesce(body ->> 'verb', body ->> '$.answer.type', body ->> '$.request.type') AS gist FROM journal
     WHERE seq = ? AND kind IN ('command', 'command.refused', 'request.answered', 'request.opened')`,
    seq,
  );
  return row?.gist?.slice(0, 40);
}

/** Counts new output, and removes the session's oldest once it has too much. Call it in a transaction. */
export function boundOutput(store: Store, sessionId: SessionId, addedBytes: number): void {
  const count =
    'UPDATE sessions SET output_bytes = output_bytes + ? WHERE id = ? RETURNING output_bytes AS kept';
  const kept = store.db.get<{ kept: number }>(count, addedBytes, sessionId)?.kept ?? 0;
  if (kept <= KEPT_OUTPUT_BYTES) return;

  const gone = { throughSeq: 0, bytes: 0, lines: 0 };
  while (kept - gone.bytes > PRUNE_TO_BYTES) {
    const oldest = store.db.get<{ seq: number; text: string }>(
      `SELECT seq, body ->> 'text' AS text FROM journal INDEXED BY journal_kept_output
       WHERE session_id = ? AND kind = 'output' AND body IS NOT NULL ORDER BY seq LIMIT 1`,
      sessionId,
    );
    if (!oldest) break;
    store.db.run('UPDATE journal SET body = NULL WHERE seq = ?', oldest.seq);
    gone.throughSeq = oldest.seq;
    gone.bytes += Buffer.byteLength(oldest.text);
    gone.lines += countLines(oldest.text);
  }
  store.db.get(count, -gone.bytes, sessionId);
  store.journal.append(sessionId, { kind: 'journal.pruned', kinds: ['output'], ...gone }, { actor: HERO });
}

/** Removes an input's text from the journal, for when it turns out to be a password. */
export function eraseInput(store: Store, sessionId: SessionId, traceId: string): void {
  const erased = store.db.all<{ seq: number }>(
    `UPDATE journal SET body = NULL
     WHERE trail = ? AND +kind IN (SELECT value FROM json_each(?)) RETURNING seq`,
    traceId,
    JSON.stringify(INPUT_TEXT_KINDS),
  );
  store.journal.append(
    sessionId,
    { kind: 'journal.erased', seqs: erased.map(({ seq }) => seq) },
    { actor: HERO, traceId },
  );
  // The write-ahead log holds the pages as they were. This runs once the caller's transaction has ended.
  setImmediate(() => store.db.emptyLog());
}
