import { existsSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import ms from 'ms';
import { workFolders } from '../../config/paths.js';
import { messageOf } from '../../domain/errors.js';
import { descendantsOf, isLive, type Session, type SessionId } from '../../domain/session.js';
import { DAY_MS, HOUR_MS } from '../../domain/time.js';
import { removeWorktree, worktreeBranch } from '../../host/git/worktree.js';
import { dropSessionRows, expiredSessions, looseEntriesDue, pruneBatch } from '../journal/retention.js';
import { ScheduleTable, sessionOf } from '../schedules/table.js';
import { SessionRecord } from '../sessions/record.js';
import { attempt, attemptEach, BY_SUPERVISOR, type Pass } from './pass.js';

/** Only the daemon does this: while it is down, output and replies go unread, so nothing is known to be idle. */
export async function stopIdle(pass: Pass, hours: number): Promise<void> {
  const { store, tmux, daemon } = pass;
  if (!daemon || hours === 0) return;

  const isIdle = (session: Session | undefined): boolean =>
    (session?.state === 'idle' || session?.state === 'ready') &&
    session.activeAt <= pass.now - hours * HOUR_MS &&
    store.requests.blocking(session.id).length === 0 &&
    store.inputs.countWaiting(session.id) === 0;
  const candidates = store.sessions.current().filter(isIdle);
  const reason = `Stopped after ${ms(Math.ceil(hours * HOUR_MS), { long: true })} without activity.`;

  await attemptEach(pass, 'stop', candidates, async (id) => {
    await daemon.sessions.worker(id).catchUp();
    const watched = (await tmux.survey()).some(({ sessionId, attached }) => sessionId === id && attached > 0);
    // Asked again, since a reply may have come meanwhile.
    if (watched || !isIdle(store.sessions.get(id))) return;
    await daemon.sessions.stop(id, BY_SUPERVISOR, reason);
    pass.report.stopped.push(id);
  });
}

/** Ends the sessions that have been stopped, or failed, for a long time. Only the daemon does this, for the same reason. */
export async function endStopped(pass: Pass, days: number): Promise<void> {
  const { store, daemon } = pass;
  if (!daemon || days === 0) return;
  const cutoff = pass.now - days * DAY_MS;
  const scheduled = new ScheduleTable(store.db)
    .all()
    .flatMap((each) => (each.nextAt ? [sessionOf(each)] : []));
  const isDue = (session: Session | undefined): boolean => {
    if (!session || isLive(session.state) || session.endedAt || session.mirror || session.activeAt > cutoff)
      return false;
    if (scheduled.includes(session.id)) return false;
    const [stop] = store.journal.read({
      sessionId: session.id,
      kinds: ['session.state'],
      newestFirst: true,
      limit: 1,
    });
    return (stop?.at ?? 0) <= cutoff;
  };
  const candidates = store.sessions.current().filter(isDue);
  const text = `This session has not run for ${ms(Math.ceil(days * DAY_MS), { long: true })}, so Hero ends it. \`HERO_END_STOPPED_DAYS\` sets that time.`;

  await attemptEach(pass, 'end', candidates, async (id) => {
    // Its end would be that of its workers too.
    const workers = descendantsOf(id, store.sessions.current()).filter(({ endedAt }) => !endedAt);
    if (![store.sessions.get(id), ...workers].every(isDue)) return;
    new SessionRecord(store, id).notify('info', text, { cause: BY_SUPERVISOR });
    await daemon.sessions.end(id, BY_SUPERVISOR);
    pass.report.ended.push(id);
  });
}

/** If a step throws, the session stays `closed`, and the next pass takes all of them again. */
export async function archiveEnded(pass: Pass, afterHours: number): Promise<void> {
  const isDue = ({ endedAt }: Session): boolean =>
    endedAt !== undefined && endedAt <= pass.now - afterHours * HOUR_MS;
  const due = pass.store.sessions.inState('closed').filter(isDue);

  await attemptEach(pass, 'archive', due, async (id) => {
    const record = new SessionRecord(pass.store, id);
    await pass.daemon?.sessions.forget(id);
    await retireWorktree(record, pass);
    record.move('archived', { cause: BY_SUPERVISOR, now: pass.now });
    pass.report.archived.push(id);
  });
}

/** Removes the session's worktree, or says why it stays. One that cannot be checked stays too. */
async function retireWorktree(record: SessionRecord, { report }: Pass): Promise<void> {
  const { id, cwd, worktree } = record.session;
  if (!worktree || worktree.kept) return;

  const reason = await removeWorktree(cwd, worktreeBranch(id), worktree).catch(
    (error: unknown) => `Hero could not check or remove it (${messageOf(error)})`,
  );
  if (!reason) return;

  const text = `The worktree \`${cwd}\` was kept, because ${reason}. Hero will not touch it again: \`git worktree remove\` removes it.`;
  record.store.transaction(() => {
    record.update({ worktree: { ...worktree, kept: true } });
    record.notify('warning', text, { cause: BY_SUPERVISOR });
  });
  report.keptWorktrees.push(cwd);
}

export async function applyRetention(pass: Pass, days: number): Promise<void> {
  const { store, now } = pass;
  const cutoff = now - days * DAY_MS;
  const due = expiredSessions(store, cutoff).filter(({ id }) => !pass.threads?.isSending(id, now - DAY_MS));
  await attemptEach(pass, 'apply retention to', due, async (id) => {
    // Files go first: on a full disk, that makes room for the rest.
    await removeFolder(pass, id);
    pass.threads?.forget(id);
    dropSessionRows(store, id);
    await pruneThrough(pass, id, store.journal.lastSeq());
    pass.report.purged.push(id);
  });

  // A command that a front end gives again is known by its entry, so these are kept for a day at least.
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
  const work = own && (existsSync(own.worktree) ? [own.scratch, own.support, own.attachments] : [own.root]);
  for (const folder of [...(work ?? []), join(sessionsDir, id)]) {
    await rm(folder, { recursive: true, force: true });
  }
}
