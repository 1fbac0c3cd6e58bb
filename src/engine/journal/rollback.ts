// A restore from a backup, a power cut or an emptied file leaves the database behind what really happened. The
// journal's head is kept in a file beside it, so that the next daemon can tell.

import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import type { Rollback } from '../../api/engine.js';
import { parseJson } from '../../domain/json.js';
import { DocumentTable } from '../../store/database.js';
import type { Store } from '../store.js';

const HEAD_BYTES = 160;

const headSchema = z.object({ seq: z.number(), hash: z.string(), at: z.number() });
const stateOf = ({ db }: Store) =>
  new DocumentTable<{ rollback: Rollback; keepsHeadFile: true }>(db, 'engine_state');
const headPath = (database: string): string => join(dirname(database), 'journal-head');

/** Whether the database has lost entries that a daemon wrote. Call it with the daemon's lock, before any write. */
export async function detectRollback(store: Store, sessionsDir: string): Promise<Rollback | undefined> {
  const { journal } = store;
  const text = await readFile(headPath(store.path), 'utf8').catch(() => undefined);
  const head = parseJson(headSchema, text);
  const [last] = journal.readAudit({ newestFirst: true, limit: 1 });
  const now = Date.now();
  const rollback = { since: last?.at, until: Math.min(head?.at ?? now, now), foundAt: now, hash: head?.hash };

  if (head) {
    const isKnown = head.seq === 0 || journal.hashAt(head.seq) === head.hash;
    return isKnown || lastRollback(store)?.hash === head.hash ? undefined : rollback;
  }
  // The database was brought here from another machine, or emptied under a Hero that kept no such file.
  const wasMoved = text === undefined && stateOf(store).get('keepsHeadFile') === true;
  const wasEmptied = !last && (await readdir(sessionsDir)).length > 0;
  return wasMoved || wasEmptied ? rollback : undefined;
}

/**
 * For the daemon alone: keeps the head file current, and the journal synced. From now on, a database that turns up
 * without that file counts as restored. Returns the function to call before the store is closed.
 */
export function watchJournal(store: Store): () => void {
  const { journal, disk } = store;
  const file = openSync(headPath(store.path), constants.O_WRONLY | constants.O_CREAT, 0o600);
  const noteHead = (): void => {
    try {
      // In place, which needs no room on the disk.
      writeSync(file, JSON.stringify({ ...journal.last(), at: Date.now() }).padEnd(HEAD_BYTES), 0);
    } catch {
      // An old head raises no false alarm.
    }
  };
  noteHead();
  stateOf(store).set('keepsHeadFile', true);
  disk.watch({ beforeSync: noteHead, onRoom: () => journal.appendDeferred() });
  const unsubscribe = journal.subscribe(() => {
    noteHead();
    disk.syncSoon();
  });
  return () => {
    unsubscribe();
    noteHead();
    disk.close();
    closeSync(file);
  };
}

export function lastRollback(store: Store): Rollback | undefined {
  return stateOf(store).get('rollback');
}

export function recordRollback(store: Store, rollback: Rollback): void {
  stateOf(store).set('rollback', rollback);
}
