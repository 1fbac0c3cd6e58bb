import type { Verdict } from '../../api/engine.js';
import { sha256 } from '../../domain/digest.js';
import type { Store } from '../store.js';
import { CHAIN_START, chainHash, type JournalRow } from './journal.js';

const PAGE_ROWS = 200;

/** Walks the whole journal, and names the first entry that is not as it was written. */
export async function verifyChain(store: Store): Promise<Verdict> {
  const last = store.journal.lastSeq();
  const page = (after: number): JournalRow[] =>
    store.db.all('SELECT * FROM journal WHERE seq > ? ORDER BY seq LIMIT ?', after, PAGE_ROWS);
  const wasPruned = pruningRecords(store);
  let previous = { seq: 0, hash: CHAIN_START };
  let pruned = 0;

  for (let rows = page(0); rows.length > 0; rows = page(previous.seq)) {
    for (const row of rows) {
      const seq = previous.seq + 1;
      if (row.seq !== seq || chainHash(previous.hash, row) !== row.hash)
        return explain(store, previous.hash, seq, row);
      if (row.body === null) {
        if (!wasPruned(row) && !wasErased(store, row))
          return {
            intact: false,
            seq,
            fault: 'altered',
            detail: 'Its text was erased, and not by retention.',
          };
        pruned++;
      } else if (sha256(row.body) !== row.body_hash) {
        return { intact: false, seq, fault: 'altered', detail: 'Its text was changed.' };
      }
      previous = row;
    }
    await new Promise(setImmediate);
  }

  if (previous.seq >= last) return { intact: true, entries: previous.seq, pruned, head: previous.hash };
  const detail = `The journal once ran to entry ${last}.`;
  return { intact: false, seq: previous.seq + 1, fault: 'removed', detail };
}

/** `found` stands where entry `seq` should, and does not fit. */
async function explain(store: Store, previousHash: string, seq: number, found: JournalRow): Promise<Verdict> {
  for (let after = seq; ; ) {
    const rows = store.db.all<JournalRow>(
      `SELECT seq, at, session_id, kind, via, actor, trail, body_hash, hash FROM journal WHERE seq > ? ORDER BY seq LIMIT 1000`,
      after,
    );
    const moved = rows.find((row) => chainHash(previousHash, { ...row, seq }) === row.hash);
    if (moved) return { intact: false, seq, fault: 'reordered', detail: `It now stands at ${moved.seq}.` };
    const end = rows.at(-1);
    if (!end) break;
    after = end.seq;
    await new Promise(setImmediate);
  }
  if (found.seq !== seq)
    return { intact: false, seq, fault: 'removed', detail: `The next entry is ${found.seq}.` };
  return { intact: false, seq, fault: 'altered', detail: 'Its time, actor or hash was changed.' };
}

/** Whether a `journal.pruned` entry, itself part of the chain, accounts for a row's missing text. */
function pruningRecords(store: Store): (row: JournalRow) => boolean {
  const through = new Map<string, number>();
  let readTo = 0;
  return ({ session_id, kind, seq }) => {
    const key = `${session_id} ${kind}`;
    if (seq <= (through.get(key) ?? 0)) return true;
    // Read as late as this, since a running daemon may prune during the walk.
    const records = store.db.all<{ seq: number; session_id: string | null; kind: string; through: number }>(
      `SELECT seq, session_id, kinds.value AS kind, body ->> 'throughSeq' AS through
       FROM journal, json_each(body, '$.kinds') AS kinds
       WHERE journal.kind = 'journal.pruned' AND seq > ? AND json_valid(body) ORDER BY seq`,
      readTo,
    );
    for (const record of records) {
      const covered = `${record.session_id} ${record.kind}`;
      through.set(covered, Math.max(record.through, through.get(covered) ?? 0));
      readTo = record.seq;
    }
    return seq <= (through.get(key) ?? 0);
  };
}

/** Whether a `journal.erased` entry, itself part of the chain, accounts for a row's missing text. */
function wasErased(store: Store, { trail, seq }: JournalRow): boolean {
  const sql = `SELECT 1 FROM journal, json_each(body, '$.seqs') AS erased
               WHERE trail = ? AND +kind = 'journal.erased' AND json_valid(body) AND erased.value = ?`;
  return store.db.get(sql, trail, seq) !== undefined;
}
