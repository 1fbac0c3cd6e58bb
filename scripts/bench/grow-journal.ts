import type { JournalRow } from '../../src/engine/journal/journal.js';
import { Store } from '../../src/engine/store.js';
import { chainWriter } from './chain-writer.js';

const READERS = ['slack-delivery', 'search'];

/**
 * Repeats the entries of the newest turn until the journal has `rows`, as if one session had run that command so often.
 * The copies are chained and indexed, and the journal's readers have passed them. No daemon may be running.
 */
export function growJournal(path: string, rows: number): void {
  const store = new Store(path);
  const { db, journal } = store;
  const known = journal.lastSeq();
  const turn = db.all<JournalRow>(
    `SELECT * FROM journal WHERE trail = (SELECT trail FROM journal WHERE kind = 'turn.ended' ORDER BY seq DESC LIMIT 1)`,
  );
  if (turn.length === 0) throw new Error('The journal has no turn to repeat.');

  db.pragma('journal_mode = MEMORY');
  db.pragma('cache_size = -262144');
  store.transaction(() => {
    const append = chainWriter(store);
    for (let seq = known; seq < rows; seq += turn.length) {
      const trail = `${turn[0].trail}:${seq}`;
      for (const entry of turn) {
        const event = JSON.parse(entry.body);
        if (event.text) event.text = `${seq} ${event.text}`;
        append({ ...entry, at: Date.now(), trail }, event);
      }
    }
    // In one statement, since the index writes a segment for each. The migration explains the rowid.
    db.run(
      `INSERT INTO search (rowid, text) SELECT seq * 64, body ->> 'text' FROM journal
       WHERE +kind IN ('input.queued', 'output') AND seq > ?`,
      known,
    );
    for (const reader of READERS) db.cursors.set(reader, journal.lastSeq());
  });
  store.close();
}
