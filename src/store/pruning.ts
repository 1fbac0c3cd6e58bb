import { HERO } from '../domain/actor.js';
import type { SessionId } from '../domain/session.js';
import { countLines } from '../domain/text.js';
import type { Store } from './store.js';

/** Ten times the text of 200,000 short lines. */
export const KEPT_OUTPUT_BYTES = 16 * 1024 * 1024;
/** Pruning goes a little further than it must, so that it is seldom needed. */
const PRUNE_TO_BYTES = 12 * 1024 * 1024;

/** Counts new output, and removes the session's oldest once it has too much. Call it in a transaction. */
export function boundOutput(store: Store, sessionId: SessionId, addedBytes: number): void {
  const count =
    'UPDATE sessions SET output_bytes = output_bytes + ? WHERE id = ? RETURNING output_bytes AS kept';
  const kept = store.sql.get<{ kept: number }>(count, addedBytes, sessionId)?.kept ?? 0;
  if (kept <= KEPT_OUTPUT_BYTES) return;

  const gone = { throughSeq: 0, bytes: 0, lines: 0 };
  while (kept - gone.bytes > PRUNE_TO_BYTES) {
    const oldest = store.sql.get<{ seq: number; text: string }>(
      `SELECT seq, body ->> 'text' AS text FROM journal INDEXED BY journal_kept_output
       WHERE session_id = ? AND kind = 'output' AND body IS NOT NULL ORDER BY seq LIMIT 1`,
      sessionId,
    );
    if (!oldest) break;
    store.sql.run('UPDATE journal SET body = NULL WHERE seq = ?', oldest.seq);
    gone.throughSeq = oldest.seq;
    gone.bytes += Buffer.byteLength(oldest.text);
    gone.lines += countLines(oldest.text);
  }
  store.sql.get(count, -gone.bytes, sessionId);
  store.journal.append(sessionId, { kind: 'journal.pruned', kinds: ['output'], ...gone }, { actor: HERO });
}
