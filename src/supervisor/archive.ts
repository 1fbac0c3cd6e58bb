import type { Session } from '../domain/session.js';
import { SessionRecord } from '../sessions/record.js';
import { attemptEach, BY_SUPERVISOR, HOUR_MS, type Pass } from './pass-context.js';
import { retireWorktree } from './worktrees.js';

/**
 * Part of archiving a session. It must be safe to repeat, and work with the daemon down. If it throws, the
 * session stays `closed`, and the next pass takes all the steps again.
 */
export type ArchiveStep = (record: SessionRecord, pass: Pass) => void | Promise<void>;

const dropWorker: ArchiveStep = (record, { daemon }) => daemon?.sessions.forget(record.id);

const markArchived: ArchiveStep = (record, { now }) =>
  record.store.transaction(() => {
    record.update({ archivedAt: now });
    record.move('archived', { cause: BY_SUPERVISOR });
  });

/** `markArchived` stays last. */
const ARCHIVE_STEPS: readonly ArchiveStep[] = [dropWorker, retireWorktree, markArchived];

export async function archiveEnded(pass: Pass, afterHours: number): Promise<void> {
  const isDue = ({ endedAt }: Session): boolean =>
    endedAt !== undefined && endedAt <= pass.now - afterHours * HOUR_MS;
  const due = pass.store.sessions.inState('closed').filter(isDue);

  await attemptEach(
    pass,
    'archive',
    due.map(({ id }) => id),
    async (id) => {
      const record = new SessionRecord(pass.store, id);
      for (const step of ARCHIVE_STEPS) await step(record, pass);
      pass.report.archived.push(id);
    },
  );
}
