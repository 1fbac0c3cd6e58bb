// A restore from a backup, a power cut or an emptied file leaves the database behind what really happened. The
// journal's head is kept in a file beside it, so that the next daemon can tell.

import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';
import type { Store } from '../store.js';

const RECORD = 'rollback';
const KEEPS_HEAD = 'keeps-head-file';
const HEAD_BYTES = 160;

export const MAY_HAVE_RUN = 'This may have run already: Hero has lost its record of that time.';

const headSchema = z.object({ seq: z.number(), hash: z.string(), at: z.number() });
const rollbackSchema = z.object({
  /** The time of the database's last entry. Missing if it was empty. */
  since: z.number().optional(),
  /** What happened up to this time may be missing. */
  until: z.number(),
  foundAt: z.number(),
  /** The hash of the last entry that was lost. */
  hash: z.string().optional(),
});
export type Rollback = z.output<typeof rollbackSchema>;

const headPath = (database: string): string => join(dirname(database), 'journal-head');

export class HeadFile {
  private readonly descriptor: number;

  constructor(database: string) {
    this.descriptor = openSync(headPath(database), constants.O_WRONLY | constants.O_CREAT, 0o600);
  }

  /** In place, which needs no room on the disk. */
  write(head: z.output<typeof headSchema>): void {
    writeSync(this.descriptor, JSON.stringify(head).padEnd(HEAD_BYTES), 0);
  }

  close(): void {
    closeSync(this.descriptor);
  }
}

/** Whether the database has lost entries that a daemon wrote. Call it with the daemon's lock, before any write. */
export async function detectRollback(store: Store, sessionsDir: string): Promise<Rollback | undefined> {
  const { journal, cursors } = store;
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
  const wasMoved = text === undefined && cursors.get(KEEPS_HEAD) === true;
  const wasEmptied = !last && (await readdir(sessionsDir)).length > 0;
  return wasMoved || wasEmptied ? rollback : undefined;
}

/** From now on, a database that turns up without its head file counts as restored. */
export function keepHeadFile(store: Store): void {
  store.disk.watch();
  store.cursors.set(KEEPS_HEAD, true);
}

export function lastRollback({ cursors }: Pick<Store, 'cursors'>): Rollback | undefined {
  return rollbackSchema.safeParse(cursors.get(RECORD)).data;
}

export function recordRollback({ cursors }: Store, rollback: Rollback): void {
  cursors.set(RECORD, rollback);
}
