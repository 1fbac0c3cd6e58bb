import { existsSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { workFolders } from '../config/paths.js';
import type { SessionId } from '../domain/session.js';
import { dropSessionRows, expiredSessions, looseEntriesDue, pruneBatch } from '../store/retention.js';
import { attempt, attemptEach, BY_SUPERVISOR, DAY_MS, type Pass } from './pass-context.js';

export async function applyRetention(pass: Pass, days: number): Promise<void> {
  const { store, now } = pass;
  const cutoff = now - days * DAY_MS;
  await attemptEach(pass, 'apply retention to', expiredSessions(store, cutoff, now - DAY_MS), async (id) => {
    // Files go first: on a full disk, that makes room for the rest.
    await removeFolder(pass, id);
    dropSessionRows(store, id);
    await pruneThrough(pass, id, store.journal.lastSeq());
    pass.report.purged.push(id);
  });

  // A command that Slack sends again is known by its entry, so these are kept for a day at least.
  const safeCutoff = Math.min(cutoff, now - DAY_MS);
  await attempt(pass, 'remove old folders', () => removeUnknownFolders(pass, safeCutoff));
  await pruneThrough(pass, undefined, looseEntriesDue(store, safeCutoff));
}

async function pruneThrough(pass: Pass, id: SessionId | undefined, lastSeq: number): Promise<void> {
  while (!pass.signal?.aborted) {
    const pruned = pruneBatch(pass.store, id, lastSeq, BY_SUPERVISOR);
    if (pruned === undefined) return;
    pass.report.prunedEntries += pruned;
    await new Promise(setImmediate);
  }
}

/** A database that was restored from a backup does not know the sessions that came after it. */
async function removeUnknownFolders(pass: Pass, cutoff: number): Promise<void> {
  for (const name of await readdir(pass.sessionsDir)) {
    if (pass.store.sessions.get(name)) continue;
    const found = await stat(join(pass.sessionsDir, name));
    if (found.isDirectory() && found.mtimeMs <= cutoff) await removeFolder(pass, name);
  }
}

/** A worktree may hold someone's work, and stays. */
async function removeFolder({ sessionsDir, workDir }: Pass, id: SessionId): Promise<void> {
  const own = workDir ? workFolders({ work: workDir }, id) : undefined;
  const work = own && (existsSync(own.worktree) ? [own.scratch, own.shelf, own.attachments] : [own.root]);
  for (const folder of [...(work ?? []), join(sessionsDir, id)]) {
    await rm(folder, { recursive: true, force: true });
  }
}
