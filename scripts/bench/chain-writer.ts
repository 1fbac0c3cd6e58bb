import { sha256 } from '../../src/domain/digest.js';
import { chainHash, type JournalRow } from '../../src/engine/journal/journal.js';
import type { Store } from '../../src/engine/store.js';

type Head = Omit<JournalRow, 'seq' | 'body' | 'body_hash' | 'hash'>;

/** Appends chained rows, far quicker than the journal does. Use it inside one transaction. */
export function chainWriter({ db, journal }: Store): (head: Head, event: object) => void {
  let [seq, hash] = [journal.lastSeq(), journal.head()];
  return (head, event) => {
    const body = JSON.stringify(event);
    const row = { ...head, seq: ++seq, body, body_hash: sha256(body) };
    hash = chainHash(hash, row);
    db.run(
      `INSERT INTO journal (seq, at, session_id, kind, via, actor, trail, body_hash, hash, body)
       VALUES (:seq, :at, :session_id, :kind, :via, :actor, :trail, :body_hash, :hash, :body)`,
      { ...row, hash },
    );
  };
}
