import type { Logger } from 'pino';
import type { SessionId } from '../../domain/session.js';
import { msUntil } from '../../domain/time.js';
import { LANES, type Lane } from '../../store/slack-outbox.js';
import { nextAside } from './asides.js';
import { nextEdit } from './editor.js';
import { type Failure, failureOf } from './failure.js';
import { type Job, Link, type Wiring } from './link.js';
import { URGENCY } from './parts.js';
import { Poster } from './poster.js';
import { LONGEST_WAIT_MS, rankOf } from './turn-taking.js';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
const LONGEST_BARRED_RETRY_MS = 60_000;

/** One thread's live edits are at least this far apart. */
const LIVE_EDIT_MS = 800;

/** Calls that live updates leave in a budget, so that an approval or an answer never waits for them. */
const SPARE_CALLS = 1;

interface LaneState {
  busy?: boolean;
  servedAt: number;
  retryAt: number;
  failures: number;
  failure?: Failure;
}

type Lanes = Record<Lane, LaneState>;

/** Brings Slack up to date with the parts: one call at a time in each lane of each thread, the most pressing first. */
export class Sender {
  private readonly threads = new Map<SessionId, Lanes>();
  private readonly waiting = new Set<SessionId>();
  private readonly poster = new Poster();
  private timer?: NodeJS.Timeout;
  private waking = false;

  constructor(
    private readonly wiring: Wiring,
    private readonly log: Logger,
  ) {
    wiring.signal.addEventListener('abort', () => clearTimeout(this.timer));
  }

  /** May be called inside a transaction: nothing is read until it has ended. */
  wake(sessionId: SessionId): void {
    this.waiting.add(sessionId);
    if (this.waking) return;
    this.waking = true;
    queueMicrotask(() => {
      this.waking = false;
      this.tick();
    });
  }

  /** The latest failure of each thread that is still behind. */
  failures(): Map<SessionId, Failure> {
    const failures = new Map<SessionId, Failure>();
    for (const [sessionId, lanes] of this.threads) {
      const failure = lanes.post.failure ?? lanes.edit.failure ?? lanes.aside.failure;
      if (failure && this.waiting.has(sessionId)) failures.set(sessionId, failure);
    }
    return failures;
  }

  private tick(): void {
    if (this.wiring.signal.aborted) return;
    clearTimeout(this.timer);
    let sleepMs = LONGEST_RETRY_MS;
    try {
      sleepMs = this.startJobs();
    } catch (error) {
      this.log.error({ err: error }, 'Cannot read what waits for Slack');
    }
    if (sleepMs < Infinity) this.timer = setTimeout(() => this.tick(), sleepMs);
  }

  /** Returns how long it is until another job can start. */
  private startJobs(): number {
    const candidates = [...this.waiting].flatMap((sessionId) => this.jobsOf(sessionId));
    candidates.sort((a, b) => rankOf(a.job, a.state.servedAt) - rankOf(b.job, b.state.servedAt));
    let sleepMs = Infinity;
    for (const { link, lane, state, job } of candidates) {
      const live = job.urgency >= URGENCY.live;
      const pacedAt = live && lane === 'edit' ? state.servedAt + LIVE_EDIT_MS : 0;
      const waitMs = Math.max(
        ...[job.dueAt, state.retryAt, pacedAt].map((time) => msUntil(time, LONGEST_WAIT_MS)),
        link.api.budgets.wait(job.method, link.channel, live ? SPARE_CALLS : 0),
      );
      if (waitMs > 0) sleepMs = Math.min(sleepMs, waitMs);
      else void this.run(link, state, job);
    }
    return sleepMs;
  }

  private jobsOf(sessionId: SessionId): { link: Link; lane: Lane; state: LaneState; job: Job }[] {
    const session = this.wiring.store.sessions.get(sessionId);
    const link = session?.channel ? new Link(this.wiring, session, session.channel) : undefined;
    const lanes = this.lanesOf(sessionId);
    const abandoned =
      session?.state === 'archived' && LANES.some((lane) => lanes[lane].failure?.kind === 'barred');
    if (!link || link.marks.deleted || abandoned) {
      this.wiring.parts.deleteAll(sessionId);
      this.waiting.delete(sessionId);
      return [];
    }

    const next = {
      post: () => this.poster.next(link),
      edit: () => nextEdit(link),
      aside: () => nextAside(link),
    };
    const jobs = LANES.flatMap((lane) => {
      const state = lanes[lane];
      if (state.busy) return [];
      const job = next[lane]();
      if (!job) state.failure = undefined;
      return job ? [{ link, lane, state, job }] : [];
    });
    if (jobs.length === 0 && !LANES.some((lane) => lanes[lane].busy)) {
      this.waiting.delete(sessionId);
      if (link.session.endedAt) this.threads.delete(sessionId);
    }
    return jobs;
  }

  private lanesOf(sessionId: SessionId): Lanes {
    const fresh = (): LaneState => ({ servedAt: 0, retryAt: 0, failures: 0 });
    const lanes = this.threads.get(sessionId) ?? { post: fresh(), edit: fresh(), aside: fresh() };
    this.threads.set(sessionId, lanes);
    return lanes;
  }

  private async run(link: Link, state: LaneState, job: Job): Promise<void> {
    state.busy = true;
    try {
      await job.run();
      // A look-up that works says nothing of the post that failed before it.
      if (!job.method.startsWith('conversations.')) Object.assign(state, { failures: 0, failure: undefined });
    } catch (error) {
      if (link.signal.aborted) return;
      await this.onFailure(link, state, job, failureOf(error));
    }
    state.servedAt = Date.now();
    state.busy = false;
    this.wake(link.session.id);
  }

  private async onFailure(link: Link, state: LaneState, job: Job, failure: Failure): Promise<void> {
    if (state.failure?.error !== failure.error) {
      this.log.warn(
        { sessionId: link.session.id, method: job.method, error: failure.error },
        'A Slack call failed',
      );
    }
    state.failure = failure;
    if (failure.kind === 'limited') return;
    const longest = failure.kind === 'barred' ? LONGEST_BARRED_RETRY_MS : LONGEST_RETRY_MS;
    state.retryAt = Date.now() + Math.min(longest, FIRST_RETRY_MS * 2 ** state.failures);
    state.failures += 1;
    if (failure.error !== 'not_in_channel') return;
    // Only a public channel can be joined. For any other, the failure above stands and says what to do.
    await link.change('conversations.join', { channel: link.channel }, []).catch(() => {});
  }
}
