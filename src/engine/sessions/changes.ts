import { existsSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { stateInWords } from '../../api/describe.js';
import type { Settings } from '../../config/settings.js';
import { HERO } from '../../domain/actor.js';
import { withDeadline } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import type { Entry } from '../../domain/events.js';
import type { Session, SessionId } from '../../domain/session.js';
import { ChangeTracker, changesInWords } from '../../host/git/change-tracker.js';
import { commitOf, findRepository, type Repository, requireRepository } from '../../host/git/git.js';
import { ShadowRepo } from '../../host/git/shadow-repo.js';
import { type Difference, differences, treeWith } from '../../host/git/trees.js';
import { privatePaths } from '../../host/sandbox/private-paths.js';
import { DocumentTable } from '../../store/database.js';
import { showChangedImages } from './images.js';
import type { SessionRecord } from './record.js';

/** Commands come in bursts, and one look covers all that follow each other within this time. */
const QUIET_MS = 750;
/** A turn typed at the terminal is heard of a little after it began. */
const TYPED_LAG_MS = 2000;
/** File times come from a coarser clock than the journal's. */
const CLOCK_TICK_MS = 10;
/** How long a command waits for the look before it. */
const LOOK_FIRST_MS = 500;
/** What changes later than this after a turn's end is not its work. */
const AFTER_TURN_MS = 1000;
const KEPT_TURNS = 100;

/** A turn that changed files. Its two trees differ in those files only. */
export interface ChangedTurn {
  /** Counts such turns, from 1. */
  number: number;
  before: string;
  after: string;
  beganAt: number;
  /** Hero was restarted during it, and so may have heard of its end late. */
  endIsUncertain?: boolean;
  /** The journal's place at which it was undone. */
  undoneAt?: number;
}

/** The workspace's recorded files, for as long as `Changes.inspect` runs its work. */
export interface Recording extends Pick<Baseline, 'base' | 'late'> {
  tracker: ChangeTracker;
  /** The files as they are now. */
  tree: string;
  /** The latest, oldest first. */
  turns: ChangedTurn[];
}

interface Baseline {
  repository: Repository;
  /** The tree that diffs start from. */
  base: string;
  /** Set if the files could not be recorded at the start, so that `base` is the last commit instead. */
  late: boolean;
  /** The tree, and the place in the journal, up to which changes have been reported. */
  reported: { tree: string; seq: number };
  turns?: ChangedTurn[];
  /** The files as they were at the session's end, from the first look after it. */
  final?: string;
}

/** What has changed in one session's workspace: since it began, and in its latest turns. */
export class Changes {
  private tracker?: ChangeTracker;
  private readonly inTurn = pLimit(1);
  private readonly baselines: DocumentTable<Record<SessionId, Baseline>>;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly record: SessionRecord,
    private readonly dir: string,
    private readonly host: { settings(): Settings; log: Logger },
    /** Called when a burst of turns is over, and has been looked at. */
    private readonly afterTurns: () => void,
  ) {
    this.baselines = new DocumentTable(record.store.db, 'workspace_baselines');
  }

  /** Before a launch, and when a mirror is prompted. It never rejects. */
  async begin(): Promise<void> {
    await this.inTurn(async () => {
      const repository = this.baseline ? undefined : await findRepository(this.record.session.cwd);
      // A local agent does not wait for Hero, and may have changed files already.
      if (repository) await this.start(repository, this.record.session.phase === 'mirrored');
    }).catch((error: unknown) => this.warn(error));
  }

  /** Schedules a summary of what the finished turns changed, if anything. */
  reportSoon(): void {
    clearTimeout(this.timer);
    const look = (): void => {
      this.timer = undefined;
      void this.lookNow(() => !this.record.session.turnId).then(this.afterTurns);
    };
    this.timer = setTimeout(look, QUIET_MS).unref();
  }

  /** After a restart of the daemon. A look at every session's files would hold up the first replies. */
  reportMissed(): void {
    const { store, id: sessionId } = this.record;
    const after = this.baseline?.reported.seq;
    if (after === undefined) return;
    if (store.journal.read({ sessionId, after, kinds: ['turn.ended'], limit: 1 }).length > 0)
      this.reportSoon();
  }

  /** An agent changes nothing until its model has answered. A turn just before that used no tool has changed nothing. */
  atAgentTurn(): void {
    const { store, id: sessionId } = this.record;
    const after = this.baseline?.reported.seq;
    const usedTools = (): boolean =>
      store.journal.read({ sessionId, after, kinds: ['step'], limit: 1 }).length > 0;
    if (!this.timer || usedTools()) void this.lookNow();
  }

  /** At a turn's start, so that what came before is not taken for its work. It never rejects. */
  async lookNow(isDue = () => true): Promise<void> {
    await this.inTurn(() => (this.baseline && isDue() ? this.look(this.baseline) : undefined)).catch(
      (error: unknown) => this.warn(error),
    );
  }

  /** A command changes files sooner than Hero could look, so the first of a burst waits for that. */
  async beforeCommand(): Promise<void> {
    if (this.timer) return;
    const { inputKind, turnId } = this.record.session;
    if (inputKind === 'commands' && !turnId) await withDeadline(this.lookNow(), LOOK_FIRST_MS);
  }

  /** The commit that is checked out, if the workspace has been recorded. */
  async head(): Promise<string | undefined> {
    return this.baseline && commitOf(this.baseline.repository);
  }

  /** Where the workspace's repo was found before the session could rewrite what points to it. */
  async repository(): Promise<Repository> {
    return this.baseline?.repository ?? requireRepository(this.record.session.cwd, 'Run `git init` there.');
  }

  /** Records the files, and keeps other looks away while `work` runs. */
  inspect<Result>(work: (recording: Recording) => Promise<Result>): Promise<Result> {
    return this.inTurn(async () => {
      const { cwd, state, worktree } = this.record.session;
      if (state === 'archived' || (worktree && !worktree.gitDir))
        throw new HeroError(
          'wrong_state',
          `The session is ${stateInWords(this.record.session)}, and has no workspace now.`,
        );
      const advice = 'Run `git init` there, or ask for single files with `!get`.';
      const baseline = this.baseline ?? (await this.start(await requireRepository(cwd, advice), true));
      const tree = await this.look(baseline);
      const { repository, base, late, turns = [] } = this.baseline ?? baseline;
      return work({ tracker: await this.trackerOf(repository), base, late, tree, turns });
    });
  }

  /**
   * Like `inspect`, for reading only. Once the session has ended, `tree` is the files as it left them, unless it still
   * has a worktree of its own. So it works after the workspace is gone, and leaves out what others did later.
   */
  async review<Result>(work: (recording: Recording) => Promise<Result>): Promise<Result> {
    const { cwd, state, worktree, endedAt } = this.record.session;
    const isThere = hasWorkspace(this.record.session);
    if (!endedAt || state === 'closing' || (worktree && isThere)) return this.inspect(work);

    if (isThere && !this.baseline?.final) await this.lookNow();
    return this.inTurn(() => {
      if (!this.baseline) throw new HeroError('not_found', "Hero has no record of this session's files.");
      const { repository, base, late, reported, final, turns = [] } = this.baseline;
      // Git needs a folder to run in, and reads nothing there to compare two trees.
      const top = join(this.dir, 'changes.git');
      const folder = join(top, relative(repository.top, cwd));
      const tracker = new ChangeTracker(this.shadowOf({ ...repository, top }), folder, []);
      return work({ tracker, base, late, tree: worktree ? reported.tree : (final ?? reported.tree), turns });
    });
  }

  /** Notes that a turn was undone, or done again. */
  markUndone(number: number, isUndone: boolean): void {
    const undoneAt = isUndone ? this.record.store.journal.lastSeq() : undefined;
    const turns = this.baseline?.turns?.map((turn) =>
      turn.number === number ? { ...turn, undoneAt } : turn,
    );
    this.update({ turns });
  }

  private async start(repository: Repository, late: boolean): Promise<Baseline> {
    const shadow = this.shadowOf(repository);
    await shadow.create();
    const empty = late ? (await shadow.git(['write-tree'])).toString().trim() : undefined;
    await shadow.copyIndex();
    this.tracker = undefined;
    const tree = await (await this.trackerOf(repository)).record();

    const base = empty ? ((await commitOf(repository)) ?? empty) : tree;
    const seq = this.record.session.phase === 'mirrored' ? 0 : this.record.store.journal.lastSeq();
    const baseline = { repository, base, late, reported: { tree, seq } };
    this.baselines.set(this.record.id, baseline);
    return baseline;
  }

  /**
   * Records the files, and sorts what has changed by its time. What the finished turns did is reported, what came
   * before or after them is someone else's, and what a running turn has done is left for a later look.
   */
  private async look(baseline: Baseline): Promise<string> {
    const { record } = this;
    const { store, id: sessionId } = record;
    const { repository, reported, turns = [] } = baseline;
    const [last] = store.journal.read({
      sessionId,
      after: reported.seq,
      kinds: ['turn.ended'],
      newestFirst: true,
      limit: 1,
    });
    const tracker = await this.trackerOf(repository);
    const tree = await tracker.record();
    const seq = last?.seq ?? reported.seq;
    const { state, endedAt } = record.session;
    const finalAt = endedAt && state === 'closed' && !baseline.final ? endedAt + AFTER_TURN_MS : undefined;
    if (tree === reported.tree) {
      if (last) this.update({ reported: { tree, seq } });
      if (finalAt) this.update({ final: tree });
      return tree;
    }

    const { shadow } = tracker;
    const changes = await withTimes(repository.top, await differences(shadow, reported.tree, tree));
    const runningSince = Math.max(this.startAfter(seq), last?.at ?? 0);
    const finishedSince = last ? this.startAfter(reported.seq) : Infinity;
    const treeAt = (time: number): string | Promise<string> => {
      const earlier = changes.filter(({ at }) => at < time);
      if (earlier.length === 0) return reported.tree;
      return earlier.length === changes.length ? tree : treeWith(shadow, reported.tree, earlier);
    };
    const finishedUntil = Math.min(runningSince, last ? last.at + AFTER_TURN_MS : Infinity);
    const before = await treeAt(Math.min(finishedSince, finishedUntil));
    const [after, settled] = [await treeAt(finishedUntil), await treeAt(runningSince)];
    const own = await tracker.compare(before, after);
    const final = finalAt ? await treeAt(finalAt) : baseline.final;

    const number = (turns.at(-1)?.number ?? 0) + 1;
    const restarts = store.journal.read({
      kinds: ['daemon'],
      after: reported.seq,
      before: seq,
      since: finishedSince,
      limit: 1,
    });
    const turn = { number, before, after, beganAt: finishedSince, endIsUncertain: restarts.length > 0 };
    const kept = own.length > 0 ? [...turns, turn].slice(-KEPT_TURNS) : turns;
    const cause = { actor: HERO, traceId: last?.traceId };
    store.transaction(() => {
      this.update({ reported: { tree: settled, seq }, turns: kept, final });
      if (own.length > 0)
        record.append({ kind: 'files.changed', summary: changesInWords(own), turn: number }, cause);
    });
    await showChangedImages(
      record,
      own.map(({ path }) => path),
      this.host.settings(),
      cause,
    );
    const ofTurns = kept.flatMap((turn) => [turn.before, turn.after]);
    await tracker.tidy([baseline.base, tree, settled, final ?? tree, ...ofTurns]);
    return tree;
  }

  /** When the first turn after this place in the journal began. Infinity if none has, or is about to. */
  private startAfter(after: number): number {
    const { store, id: sessionId } = this.record;
    const read = (kind: string, more: object = {}): Entry | undefined =>
      store.journal.read({ sessionId, after, kinds: [kind], limit: 1, ...more })[0];
    const started = read('turn.started');
    const dispatched = read('input.dispatched', { before: started?.seq, newestFirst: true });
    if (dispatched) return dispatched.at - CLOCK_TICK_MS;
    return started ? started.at - TYPED_LAG_MS : Infinity;
  }

  private update(changes: Partial<Baseline>): void {
    const { baseline } = this;
    if (baseline) this.baselines.set(this.record.id, { ...baseline, ...changes });
  }

  private async trackerOf(repository: Repository): Promise<ChangeTracker> {
    const { cwd } = this.record.session;
    const { settings } = this.host;
    this.tracker ??= new ChangeTracker(this.shadowOf(repository), cwd, await privatePaths(cwd, settings()));
    return this.tracker;
  }

  private shadowOf(repository: Repository): ShadowRepo {
    return new ShadowRepo(join(this.dir, 'changes.git'), repository);
  }

  private get baseline(): Baseline | undefined {
    return this.baselines.get(this.record.id);
  }

  private warn(error: unknown): void {
    this.host.log.warn({ err: error, session: this.record.id }, 'Could not see what changed');
  }
}

export function hasWorkspace({ state, cwd }: Session): boolean {
  return state !== 'archived' && existsSync(cwd);
}

/** A removed file has the time of its folder. */
function withTimes(top: string, changes: Difference[]): Promise<(Difference & { at: number })[]> {
  const changedAt = (path: string): Promise<number> =>
    lstat(path).then(
      ({ ctimeMs }) => ctimeMs,
      () => changedAt(dirname(path)),
    );
  return Promise.all(
    changes.map(async (change) => ({ ...change, at: await changedAt(join(top, change.path)) })),
  );
}
