import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { HERO } from '../../domain/actor.js';
import { SerialJob } from '../../domain/async.js';
import type { NoticeExtras } from '../../domain/events.js';
import { type Session, type SessionId, takesInput } from '../../domain/session.js';
import { listedFew, oneLine, shorten } from '../../domain/text.js';
import { HOUR_MS } from '../../domain/time.js';
import { shortId } from '../../host/git/history.js';
import { GitHubError } from '../../host/github/client.js';
import { checksOf, commentsOf, getPull, type Pull, reviewsOf } from '../../host/github/pulls.js';
import { roleOf } from '../../policy/roles.js';
import type { Services } from '../commands/command.js';
import { SessionRecord } from '../sessions/record.js';
import { asksForWork, checksPrompt, lastLines, logsOf, NO_LOG, reviewPrompt } from './fix.js';
import {
  cautionsOf,
  headingOf,
  mergeButton,
  obstacleOf,
  openPullOf,
  type PullStatus,
  pullRequestsIn,
  type SessionPull,
  statusExtras,
  statusInWords,
  statusKey,
} from './pull-status.js';

const SHORTEST_ROUND_MS = 5000;
/** 600 calls a minute, of the 900 that GitHub allows. */
const MS_PER_CALL = 100;
/** Below this share of the token's hourly limit, the rest is spread over what is left of the hour. */
const LOW_QUOTA = 0.2;
/** Reviews are read when the pull request changes, and at least this often. */
const REVIEWS_MS = 120_000;
/** After GitHub has refused to show one. */
const RETRY_MS = 60_000;
const SHOWN_CHARS = 1500;
const FIX = 'Fix it';
/** In `toldChecks`, for the news that all is well. */
const READY = 'ready';

/** Follows the sessions' open pull requests, and tells each thread what changes. With none, it does nothing. */
export class PullFollower {
  private readonly job: SerialJob;
  private timer?: NodeJS.Timeout;
  private stopped = false;
  private readonly seen = new Map<SessionId, PullStatus & { reviewsReadAt: number }>();
  private readonly awaitingLog = new Set<SessionId>();
  private readonly retryAt = new Map<SessionId, number>();

  constructor(
    private readonly services: Pick<Services, 'store' | 'sessions' | 'github' | 'settings'>,
    private readonly log: Logger,
  ) {
    const run = async (): Promise<void> => {
      clearTimeout(this.timer);
      const pause = this.stopped ? undefined : await this.round();
      if (pause !== undefined && !this.stopped) this.timer = setTimeout(() => this.wake(), pause).unref();
    };
    this.job = new SerialJob(run, (err) => log.warn({ err }, 'Could not follow the pull requests'));
  }

  /** Call it at the start, and when a pull request is new or has changed. */
  wake(): void {
    void this.job.request();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  /** Looks at each once. Gives the pause before the next round, or nothing if none is open. */
  async round(): Promise<number | undefined> {
    const { store, github } = this.services;
    const sql = `SELECT key AS id FROM pull_requests JOIN sessions ON sessions.id = key
      WHERE pull_requests.doc ->> 'isOpen' AND state <> 'archived'`;
    const ids = store.db.all<{ id: SessionId }>(sql).map(({ id }) => id);
    for (const id of this.seen.keys()) if (!ids.includes(id)) this.seen.delete(id);
    if (ids.length === 0) return undefined;

    const [began, before] = [performance.now(), { ...github.calls }];
    for (const id of ids) {
      if (this.stopped || (this.retryAt.get(id) ?? 0) > performance.now()) continue;
      this.retryAt.delete(id);
      await this.follow(id).catch(
        (err) => this.stopped || this.log.warn({ err, session: id }, 'Could not follow a pull request'),
      );
    }
    const { limit = 0, remaining = 0, resetsAt = 0 } = github.quota ?? {};
    const counted = github.calls.counted - before.counted;
    const spread =
      remaining < limit * LOW_QUOTA ? (resetsAt - Date.now()) * Math.min(1, counted / (remaining + 1)) : 0;
    const period = Math.max(
      SHORTEST_ROUND_MS,
      (github.calls.all - before.all) * MS_PER_CALL,
      Math.min(spread, HOUR_MS),
    );
    return Math.max(0, period - (performance.now() - began));
  }

  private async follow(id: SessionId): Promise<void> {
    const { store, github } = this.services;
    const record = new SessionRecord(store, id);
    const known = openPullOf(store, id);
    if (!known) return;
    try {
      const pull = await getPull(github, known);
      if (pull.state === 'closed') return noteEnd(record, pull);
      const status = await this.statusOf(id, known, pull);
      change(record, known, ({ shown }) => {
        const text = statusInWords(status);
        if (text !== shown) record.notify('info', text, statusExtras(pull));
        return { shown: text };
      });
      await this.tellOfChecks(record, status);
      await this.tellOfReviews(record, status);
    } catch (error) {
      if (!(error instanceof GitHubError)) throw error;
      // The network, GitHub's own faults and its limits pass by themselves.
      if (!error.status || error.status >= 500)
        return this.log.debug({ err: error }, 'GitHub did not answer');
      this.retryAt.set(id, performance.now() + RETRY_MS);
      const text = `Hero cannot see pull request #${known.number}, and keeps trying. ${error.message}`;
      change(record, known, ({ shown }) => {
        if (text !== shown) record.notify('warning', text, { key: statusKey(known) });
        return { shown: text };
      });
    }
  }

  private async statusOf(id: SessionId, known: SessionPull, pull: Pull): Promise<PullStatus> {
    const { github } = this.services;
    const last = this.seen.get(id);
    const isSame =
      last &&
      JSON.stringify(last.pull) === JSON.stringify(pull) &&
      last.reviewsReadAt > performance.now() - REVIEWS_MS;
    const checks = await checksOf(github, known, pull.head.sha, last?.actionsOnly);
    const status = isSame
      ? { ...last, ...checks }
      : { pull, ...checks, reviews: await reviewsOf(github, known), reviewsReadAt: performance.now() };
    this.seen.set(id, status);
    return status;
  }

  private async tellOfChecks(record: SessionRecord, status: PullStatus): Promise<void> {
    const { store, github } = this.services;
    const { pull, checks } = status;
    const { sha } = pull.head;
    const known = openPullOf(store, record.id);
    if (known?.number !== pull.number) return;
    const told = known.sha === sha ? (known.toldChecks ?? []) : [];
    const failed = checks.filter(({ id, state }) => state === 'failed' && !told.includes(id));

    const isReady =
      checks.length > 0 && pull.mergeable && !obstacleOf(pull) && cautionsOf(status).length === 0;
    if (isReady && !told.includes(READY)) {
      change(record, known, () => {
        const text = `The checks have passed on \`${shortId(sha)}\`, and #${pull.number} can merge.`;
        record.notify('info', text, { mention: true, buttons: [mergeButton(pull)] });
        return { sha, toldChecks: [...told, READY] };
      });
    }
    if (failed.length === 0) return;

    const logs = await logsOf(github, known, sha, failed, store.redact);
    // A log may take a moment to appear, so it gets one more round.
    const lacksLog = logs[0]?.text === NO_LOG;
    if (lacksLog && !this.awaitingLog.delete(record.id)) return void this.awaitingLog.add(record.id);
    this.awaitingLog.delete(record.id);
    const each = Math.floor(SHOWN_CHARS / logs.length);
    const block = logs
      .map(({ author, text }) => `${logs.length > 1 ? `${author}:\n` : ''}${lastLines(text, each)}`)
      .join('\n\n');
    const url = failed[0]?.url;
    change(record, known, (now) => {
      const takesClick = now.autoFixedSha === sha || lacksLog || failed[0]?.wasCancelled;
      const auto = takesClick ? undefined : this.autoFix(record, now, checksPrompt(known, logs));
      const text = `${listedFew(failed.map(({ name }) => name))} failed on \`${shortId(sha)}\` of #${pull.number}.${auto?.words ?? ''}`;
      const buttons =
        auto || record.session.inputKind !== 'prose'
          ? []
          : [{ label: FIX, verb: 'fix', input: { checks: true } }];
      record.notify('error', text, {
        block,
        link: url ? { text: 'The whole log', url } : undefined,
        buttons,
      });
      const toldChecks = [...told.filter((id) => id !== READY), ...failed.map(({ id }) => id)];
      return { sha, toldChecks, ...(auto && { autoFixes: auto.send(), autoFixedSha: sha }) };
    });
  }

  private async tellOfReviews(record: SessionRecord, { pull, reviews }: PullStatus): Promise<void> {
    const { store, github } = this.services;
    for (const review of reviews.filter(({ verdict }) => verdict !== 'dismissed')) {
      const known = openPullOf(store, record.id);
      if (known?.number !== pull.number || known.toldReviews?.includes(review.id)) continue;
      const comments = (await commentsOf(github, known, review)).map((each) => store.redact(each));
      const isWork = asksForWork(review) && comments.length > 0 && record.session.inputKind === 'prose';
      const did = {
        approved: 'approved',
        'changes requested': 'asked for changes to',
        commented: 'commented on',
        dismissed: '',
      };
      change(record, known, (now) => {
        const mayFix = isWork && review.isInsider && review.verdict === 'changes requested';
        const auto = mayFix ? this.autoFix(record, now, reviewPrompt(known, review, comments)) : undefined;
        record.notify(
          'info',
          `${oneLine(review.author, 100)} ${did[review.verdict]} #${pull.number}.${auto?.words ?? ''}`,
          {
            block: shorten(comments.join('\n\n'), SHOWN_CHARS) || undefined,
            link: review.url ? { text: 'The review', url: review.url } : undefined,
            buttons: isWork && !auto ? [{ label: FIX, verb: 'fix', input: { review: review.id } }] : [],
            mention: review.verdict !== 'commented',
          },
        );
        return {
          toldReviews: [...(now.toldReviews ?? []), review.id],
          ...(auto && { autoFixes: auto.send() }),
        };
      });
    }
  }

  /** Undefined if the fix needs a person's click. `send` gives the number of rounds that are used by then. */
  private autoFix(
    { session }: SessionRecord,
    { autoFixes = 0 }: SessionPull,
    text: string,
  ): { words: string; send(): number } | undefined {
    const { settings, sessions } = this.services;
    const { autoFix = 0 } = settings().repos.find(({ name }) => name === session.repo) ?? {};
    const isAwake = takesInput(session.state) || session.state === 'paused';
    const isAllowed = roleOf(session.owner, settings()) !== 'stranger' && !session.worktree?.fromFork;
    if (autoFixes >= autoFix || session.inputKind !== 'prose' || !isAwake || !isAllowed) return undefined;
    return {
      words: ` It goes to the agent: round ${autoFixes + 1} of ${autoFix}.`,
      send() {
        sessions.send(session.id, {
          text,
          summary: 'Handed to the agent.',
          cause: { actor: HERO, traceId: `fix:${randomUUID()}` },
        });
        return autoFixes + 1;
      },
    };
  }
}

/** Stores what `work` tells the thread together with what it changes, unless the pull request has ended meanwhile. */
function change(
  { store, id }: SessionRecord,
  { number }: { number: number },
  work: (known: SessionPull) => Partial<SessionPull>,
): void {
  store.transaction(() => {
    const known = openPullOf(store, id);
    if (known?.number !== number) return;
    const changed = { ...known, ...work(known) };
    if (!isDeepStrictEqual(changed, known)) pullRequestsIn(store).set(id, changed);
  });
}

/** Ends the following. With `quietly`, the caller tells the thread itself. */
export function noteEnd(record: SessionRecord, pull: Pull, quietly = false): void {
  change(record, pull, () => {
    record.notify('info', headingOf(pull), statusExtras(pull));
    const text = `#${pull.number} was ${pull.merged ? 'merged' : 'closed'} on GitHub.`;
    if (!quietly) record.notify('info', text, { buttons: tidyButtons(record.session) });
    return { isOpen: false, wasMerged: pull.merged };
  });
}

export function tidyButtons({ worktree, endedAt }: Session): NoticeExtras['buttons'] {
  return worktree && !endedAt ? [{ label: 'Discard', verb: 'discard' }] : [];
}
