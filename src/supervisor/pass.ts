import { archiveEnded } from './archive.js';
import { endStopped, stopIdle } from './idle.js';
import { attempt, type Pass, type PassContext, type PassReport } from './pass-context.js';
import { reconcile } from './reconcile.js';
import { applyRetention } from './retention.js';

/**
 * One idempotent pass. The caller holds the daemon's lock, and runs one pass at a time. It never rejects:
 * what fails is in the report.
 */
export async function runPass(
  context: PassContext,
  { now = Date.now(), signal }: { now?: number; signal?: AbortSignal } = {},
): Promise<PassReport> {
  const report = {
    lost: [],
    strays: [],
    stopped: [],
    ended: [],
    archived: [],
    keptWorktrees: [],
    purged: [],
    prunedEntries: 0,
    problems: [],
  };
  const pass: Pass = { ...context, now, signal, report };
  const { limits } = context;

  await attempt(pass, 'compare the database with tmux', () => reconcile(pass));
  if (limits) {
    await attempt(pass, 'look for idle sessions', () => stopIdle(pass, limits.idleStopHours));
    await attempt(pass, 'look for stopped sessions', () => endStopped(pass, limits.endStoppedDays));
    await attempt(pass, 'look for ended sessions', () => archiveEnded(pass, limits.archiveAfterHours));
    await attempt(pass, 'apply retention', () => applyRetention(pass, limits.retentionDays));
  }
  return pass.report;
}
