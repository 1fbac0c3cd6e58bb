import type { Logger } from 'pino';
import { SerialJob } from '../../domain/async.js';
import { isLive, isStarting, type Session, shouldRun, takesInput } from '../../domain/session.js';
import { currentBranch } from '../../host/git/git.js';
import {
  MAIN_ROLE,
  type PaneHost,
  type PaneStatus,
  PREVIEW_ROLE,
  PROXY_ROLE,
} from '../../host/tmux/panes.js';
import type { Bookkeeping } from '../sessions/bookkeeping.js';
import type { SessionManager } from '../sessions/manager.js';
import { degrade, noteCaptureGap, noteLossWhileDown } from '../sessions/transitions.js';
import type { SessionWorker } from '../sessions/worker.js';
import type { Store } from '../store.js';

/** A program that has run this long since its last start has recovered, and its faults are forgotten. */
const HEALTHY_AFTER_MS = 60_000;
/** The agents start in about a second. */
const SLOW_START_MS = 45_000;
/** A look into a resting session only finds a missed file event, so beyond this many they take turns. */
const RESTING_LOOKS_PER_BEAT = 10;

type Watched = Session & Bookkeeping;

/** One look at tmux for all sessions. It finds what died, and retries whatever failed or was missed. */
export class Heartbeat {
  /** When tmux last answered. */
  lastAt?: number;
  private readonly job: SerialJob;
  private timer?: NodeJS.Timeout;
  private beats = 0;
  /** By folder, for one beat: sessions that share a checkout share one git call. */
  private readonly branches = new Map<string, Promise<string | undefined>>();

  constructor(
    private readonly store: Store,
    private readonly sessions: SessionManager,
    private readonly tmux: PaneHost,
    private readonly log: Logger,
  ) {
    this.job = new SerialJob(
      () => this.checkAll(),
      // A check that fails says nothing about the sessions.
      (error) => log.warn({ err: error }, 'The heartbeat could not check the sessions'),
    );
  }

  /** The first beat picks up the sessions that an earlier daemon left. */
  start(intervalSeconds: number): Promise<void> {
    this.timer = setInterval(() => void this.beat(), intervalSeconds * 1000);
    return this.beat();
  }

  beat(): Promise<void> {
    return this.job.request();
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    await this.job.idle();
  }

  private async checkAll(): Promise<void> {
    const { sessions, requests } = this.store;
    const watched = sessions.currentInFull().filter(({ state, launchedAt }) => isLive(state) || launchedAt);
    // A feature may have an answer to act on in a session that does not run. Another machine acts on its own.
    for (const id of requests.sessionsWith('answered'))
      if (!sessions.machineOf(id)) void this.sessions.worker(id).wake();
    const panes = watched.length > 0 ? await this.tmux.survey() : [];
    const since = this.lastAt;
    this.lastAt = Date.now();
    this.branches.clear();
    const skipped = this.skipped(watched, panes, since);
    await Promise.all(
      watched.map(async (session) => {
        if (skipped.has(session)) return session.confined ? this.inspectSandbox(session) : undefined;
        const own = panes.filter(({ sessionId }) => sessionId === session.id);
        return this.check(session, own, since).catch((error: unknown) => {
          this.log.warn({ err: error, session: session.id }, 'The heartbeat could not check a session');
        });
      }),
    );
  }

  /** The sessions that are sound, have nothing to do, and whose turn it is not. */
  private skipped(sessions: Watched[], panes: PaneStatus[], since = 0): Set<Session> {
    const idsOf = (some: PaneStatus[]) => new Set(some.map(({ sessionId }) => sessionId));
    const captured = idsOf(panes.filter(({ role, piped }) => role === MAIN_ROLE && piped));
    const dying = idsOf(panes.filter(({ dead }) => dead));
    const waiting = new Set(this.store.sessions.withWorkWaiting());
    const resting = sessions
      .filter(({ state, turnId, activeAt }) => takesInput(state) && !turnId && activeAt < since)
      .filter(({ faults, suspended }) => !faults && !suspended)
      .filter(({ id }) => captured.has(id) && !dying.has(id) && !waiting.has(id))
      .filter(({ id }) => this.sessions.worker(id).program.driver);

    const rounds = Math.ceil(resting.length / RESTING_LOOKS_PER_BEAT);
    const round = this.beats++ % rounds;
    return new Set(resting.filter((_session, index) => index % rounds !== round));
  }

  /** `before` is the session as it was before tmux was asked; `since` is the time of the beat before. */
  private async check(before: Watched, panes: PaneStatus[], since: number | undefined): Promise<void> {
    const worker = this.sessions.worker(before.id);
    if (before.state !== 'paused') await worker.catchUp();
    if (before.confined) worker.program.hosts.refresh();

    const { session, bookkeeping } = worker.record;
    const { state } = session;
    const { launchedAt, faults } = bookkeeping;
    // tmux's answer says nothing of a program that was started after the question.
    if (!shouldRun(state) || !launchedAt || launchedAt !== before.launchedAt) return void worker.wake();

    const main = panes.find(({ role }) => role === MAIN_ROLE);
    if (!main || panes.some(({ dead }) => dead))
      return this.confirmDeath(worker, launchedAt, since === undefined);
    if (!main.piped && takesInput(state)) await this.restartCapture(worker);
    if (isStarting(state) && since) await this.warnOfSlowStart(worker, launchedAt, since);

    this.inspectSandbox(session);

    if (faults && Date.now() - launchedAt > HEALTHY_AFTER_MS)
      worker.record.updateBookkeeping({ faults: undefined });
    if (since && session.activeAt >= since)
      worker.record.change({ branch: await this.branchIn(session.cwd) });
    void worker.wake();
  }

  private branchIn(cwd: string): Promise<string | undefined> {
    const branch = this.branches.get(cwd) ?? currentBranch(cwd);
    this.branches.set(cwd, branch);
    return branch;
  }

  private inspectSandbox(session: Session): void {
    const { confinement } = this.sessions.worker(session.id).program;
    confinement.inspect(session).catch((error: unknown) => {
      this.log.warn({ err: error, session: session.id }, 'The heartbeat could not check a sandbox');
    });
  }

  private async confirmDeath(worker: SessionWorker, launchedAt: number, atStart: boolean): Promise<void> {
    // A runtime may replace its own pane, to switch models say, so a second look has to agree.
    const panes = await worker.program.panes.survey();
    if (panes.some(({ role }) => role === MAIN_ROLE) && !panes.some(({ dead }) => dead)) return;
    // A killed daemon may have been half way through that. With its other panes alive, the runtime can finish it.
    const others = panes.filter(({ role }) => ![MAIN_ROLE, PROXY_ROLE, PREVIEW_ROLE].includes(role));
    const input = this.store.inputs.next(worker.record.id);
    const isReplacing = input?.action && input.status === 'dispatched';
    if (isReplacing && others.length > 0 && !others.some(({ dead }) => dead)) return void worker.wake();

    void worker.apply((record) => {
      const isDown = ['closing', 'degraded', 'error'].includes(record.session.state);
      if (isDown || record.bookkeeping.launchedAt !== launchedAt) return;
      const what = panes.length === 0 ? 'Its tmux session is gone.' : 'Its pane died.';
      if (atStart) noteLossWhileDown(record, what);
      else degrade(record, what);
    });
  }

  /** A start-up file that asks a question stops a program in a way that only the screen shows. */
  private async warnOfSlowStart(worker: SessionWorker, launchedAt: number, since: number): Promise<void> {
    const due = launchedAt + SLOW_START_MS;
    const justDue = since < due && due <= (this.lastAt ?? 0);
    if (!justDue || this.store.requests.blocking(worker.record.id).length > 0) return;
    const block = await (await worker.program.mainPane()).screen();
    const text = 'It is slow to start. If its screen asks something, answer with `!key`.';
    worker.record.notify('warning', text, { block });
  }

  private async restartCapture(worker: SessionWorker): Promise<void> {
    await worker.program.panes.repipe();
    try {
      void worker.apply((record) => {
        if (takesInput(record.session.state)) noteCaptureGap(record);
      });
    } finally {
      // Also when a full disk refuses the notice.
      await worker.captureRestarted();
    }
  }
}
