import { HERO } from '../domain/actor.js';
import type { SessionId } from '../domain/session.js';
import type { JournalRow } from './chain.js';
import type { Store } from './store.js';

/** Removes an input's text from the journal, for when it turns out to be a password. */
export function eraseInput(store: Store, sessionId: SessionId, trail: string): void {
  const erased = store.sql.all<{ seq: number }>(
    `UPDATE journal SET body = NULL
     WHERE trail = ? AND +kind IN ('slack.received', 'command', 'input.queued') RETURNING seq`,
    trail,
  );
  store.journal.append(
    sessionId,
    { kind: 'journal.erased', seqs: erased.map(({ seq }) => seq) },
    { actor: HERO, trail },
  );
  // The write-ahead log holds the pages as they were. This runs once the caller's transaction has ended.
  setImmediate(() => store.emptyLog());
}

/** Whether a `journal.erased` entry, itself part of the chain, accounts for a row's missing text. */
export function wasErased(store: Store, { trail, seq }: JournalRow): boolean {
  const sql = `SELECT 1 FROM journal, json_each(body, '$.seqs') AS erased
               WHERE trail = ? AND +kind = 'journal.erased' AND json_valid(body) AND erased.value = ?`;
  return store.sql.get(sql, trail, seq) !== undefined;
}
