import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { isLive, type SessionId, shouldRun } from '../../domain/session.js';
import { SessionRecord } from '../sessions/record.js';
import { finishClosing, noteLossWhileDown } from '../sessions/transitions.js';
import type { AgeLimits, Store } from '../store.js';
import { applyRetention, archiveEnded, endStopped, stopIdle } from './ageing.js';
import {
  actionsInWords,
  attempt,
  attemptEach,
  BY_SUPERVISOR,
  type Pass,
  type PassContext,
  type PassReport,
} from './pass.js';
import { orphansIn } from './rollback.js';

const PASS_INTERVAL_MS = 10 * 60_000;
/** Replies sent while the daemon was down are read back first, so that their sessions are not taken for idle. */
const FIRST_PASS_MS = 60_000;

/** The daemon's passes: on a slow timer and on request, one at a time. */
export class Supervisor {
  private readonly inTurn = pLimit(1);
  private timer?: NodeJS.Timeout;
  private readonly stopping = new AbortController();

  constructor(
    private readonly context: PassContext & { limits: AgeLimits },
    private readonly log: Logger,
  ) {}

  start(): void {
    const { idleStopHours, endStoppedDays, archiveAfterHours, retentionDays } = this.context.limits;
    this.context.store.state.set('limits', {
      idleStopHours,
      endStoppedDays,
      archiveAfterHours,
      retentionDays,
    });
    this.schedule(FIRST_PASS_MS);
  }

  pass(): Promise<PassReport> {
    return this.inTurn(async () => {
      const report = await runPass(this.context, { signal: this.stopping.signal });
      for (const action of actionsInWords(report)) this.log.info(action);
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

/** `hero supervise` reads no settings file, so the daemon leaves its limits where a later pass finds them. */
export function storedLimits(store: Store): AgeLimits | undefined {
  return store.state.get('limits');
}

/** Brings the database and tmux to agree. The survey lists only panes that Hero opened and marked. */
async function reconcile(pass: Pass): Promise<void> {
  const { store, tmux, report } = pass;
  // Read first: tmux's answer says nothing of a program that was started after the question.
  const expected = store.sessions
    .current()
    .filter(({ id, state }) => shouldRun(state) && store.sessions.bookkeeping(id).launchedAt);
  const panes = await tmux.survey();
  const withPanes = new Set(panes.map(({ sessionId }) => sessionId));
  const orphans = orphansIn(store, panes);
  const closePanes = (id: SessionId) => tmux.panesOf(id, join(pass.sessionsDir, id)).close();

  const lost = expected.filter(({ id }) => !withPanes.has(id));
  if (lost.length > 0) await pass.daemon?.heartbeat.beat();
  await attemptEach(pass, 'record the loss of', lost, async (id) => {
    // With the daemon down nothing is launched: a session with unfinished work waits in `degraded` for the next.
    if (!pass.daemon) {
      // A paused session's processes outlive its pane.
      await closePanes(id);
      const record = new SessionRecord(store, id);
      store.transaction(() => {
        noteLossWhileDown(record, 'Its tmux session is gone.', BY_SUPERVISOR);
        if (record.session.state !== 'closing') return;
        record.updateBookkeeping({ launchedAt: undefined, suspended: undefined });
        finishClosing(record);
      });
    }
    report.lost.push(id);
  });

  const owners = [...withPanes].map((id) => ({ id }));
  await attemptEach(pass, 'remove the panes of', owners, async (id) => {
    const session = store.sessions.get(id);
    if (orphans.includes(id) || (session && isLive(session.state))) return;
    // Queued in the same tick as the check, so a launch that follows a revival comes after it.
    await closePanes(id);
    report.strays.push(id);
  });
}
