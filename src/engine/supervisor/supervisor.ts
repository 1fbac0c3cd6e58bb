import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { DocumentTable } from '../../store/database.js';
import type { Store } from '../store.js';
import { applyRetention, archiveEnded, endStopped, stopIdle } from './ageing.js';
import type { Limits } from './pass.js';
import { attempt, deedsInWords, type Pass, type PassContext, type PassReport } from './pass.js';
import { reconcile } from './reconcile.js';

const PASS_INTERVAL_MS = 10 * 60_000;
/** Replies sent while the daemon was down are read back first, so that their sessions are not taken for idle. */
const FIRST_PASS_MS = 60_000;

/** The daemon's passes: on a slow timer and on request, one at a time. */
export class Supervisor {
  private readonly inTurn = pLimit(1);
  private timer?: NodeJS.Timeout;
  private readonly stopping = new AbortController();

  constructor(
    private readonly context: PassContext & { limits: Limits },
    private readonly log: Logger,
  ) {}

  start(): void {
    storeLimits(this.context.store, this.context.limits);
    this.schedule(FIRST_PASS_MS);
  }

  pass(): Promise<PassReport> {
    return this.inTurn(async () => {
      const report = await runPass(this.context, { signal: this.stopping.signal });
      for (const deed of deedsInWords(report)) this.log.info(deed);
      for (const problem of report.problems) this.log.warn(problem);
      return report;
    });
  }

  async stop(): Promise<void> {
    clearTimeout(this.timer);
    this.stopping.abort();
    await this.inTurn(() => {});
  }

  private schedule(waitMs: number): void {
    this.timer = setTimeout(() => {
      this.schedule(PASS_INTERVAL_MS);
      void this.pass();
    }, waitMs);
  }
}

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

const limitsOf = ({ db }: Store) => new DocumentTable<{ limits: Limits }>(db, 'engine_state');

/** `hero supervise` reads no settings file, so the daemon leaves its limits where a later pass finds them. */
export function storeLimits(
  store: Store,
  { idleStopHours, endStoppedDays, archiveAfterHours, retentionDays }: Limits,
): void {
  limitsOf(store).set('limits', { idleStopHours, endStoppedDays, archiveAfterHours, retentionDays });
}

export function storedLimits(store: Store): Limits | undefined {
  return limitsOf(store).get('limits');
}
