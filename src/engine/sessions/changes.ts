import { lstat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Settings } from '../../config/settings.js';
import { HERO } from '../../domain/actor.js';
import type { SessionId } from '../../domain/session.js';
import { ChangeTracker, changesInWords, type FileChange } from '../../host/git/change-tracker.js';
import { commitOf, findRepository, type Repository, requireRepository } from '../../host/git/git.js';
import { ShadowRepo } from '../../host/git/shadow-repo.js';
import { privatePaths } from '../../host/sandbox/private-paths.js';
import { DocumentTable } from '../../store/database.js';
import type { SessionRecord } from './record.js';

/** Commands come in bursts, and one look covers all that follow each other within this time. */
const QUIET_MS = 750;
/** A turn typed at the terminal is heard of a little after it began. */
const TYPED_LAG_MS = 2000;
/** File times come from a coarser clock than the journal's. */
const CLOCK_TICK_MS = 10;

interface Baseline {
  repository: Repository;
  /** The tree that diffs start from. */
  base: string;
  /** Set if the files could not be recorded at the start, so that `base` is the last commit instead. */
  late: boolean;
  /** The tree, and the place in the journal, up to which changes have been reported. */
  reported: { tree: string; seq: number };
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
    const report = (): void =>
      void this.inTurn(() => this.report()).catch((error: unknown) => this.warn(error));
    this.timer = setTimeout(report, QUIET_MS).unref();
  }

  /** Where the workspace's repo was found before the session could rewrite what points to it. */
  async repository(): Promise<Repository> {
    return this.baseline?.repository ?? requireRepository(this.record.session.cwd, 'Run `git init` there.');
  }

  /** The patch is not redacted. */
  diff(): Promise<{ changes: FileChange[]; patch: { content: Buffer; cut: boolean }; late: boolean }> {
    return this.inTurn(async () => {
      const advice = 'Run `git init` there, or ask for single files with `!get`.';
      const { repository, base, late } =
        this.baseline ?? (await this.start(await requireRepository(this.record.session.cwd, advice), true));
      const tracker = await this.trackerOf(repository);
      const tree = await tracker.record();
      return { changes: await tracker.compare(base, tree), patch: await tracker.patch(base, tree), late };
    });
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

  private async report(): Promise<void> {
    const { record, baseline } = this;
    const { store, id: sessionId } = record;
    const { cwd, origin, turnId } = record.session;
    if (!baseline || !origin || turnId) return;

    const unreported = { sessionId, after: baseline.reported.seq, limit: 1 };
    const [first] = store.journal.read({ ...unreported, kinds: ['input.dispatched', 'turn.started'] });
    const [last] = store.journal.read({ ...unreported, kinds: ['turn.ended'], newestFirst: true });
    if (!first || !last) return;

    const tracker = await this.trackerOf(baseline.repository);
    const tree = await tracker.record();
    const began = first.at - (first.event.kind === 'turn.started' ? TYPED_LAG_MS : CLOCK_TICK_MS);
    const changes = await touchedSince(began, cwd, await tracker.compare(baseline.reported.tree, tree));
    store.transaction(() => {
      this.baselines.set(sessionId, { ...baseline, reported: { tree, seq: last.seq } });
      if (changes.length === 0) return;
      const cause = { actor: HERO, traceId: last.traceId };
      record.append({ kind: 'files.changed', summary: changesInWords(changes) }, cause);
    });
    await tracker.tidy([baseline.base, tree]);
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

/** Leaves out what someone else changed between two turns. A removed file shows in the time of its folder. */
async function touchedSince(time: number, cwd: string, changes: FileChange[]): Promise<FileChange[]> {
  const changedAt = (path: string): Promise<number> =>
    lstat(path).then(
      ({ ctimeMs }) => ctimeMs,
      () => changedAt(dirname(path)),
    );
  const times = await Promise.all(
    changes.map(async ({ path, from = path }) =>
      Math.max(await changedAt(join(cwd, path)), await changedAt(join(cwd, from))),
    ),
  );
  return changes.filter((_change, index) => (times[index] ?? 0) >= time);
}
