import { lstat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Settings } from '../../config/settings.js';
import { HERO } from '../../domain/actor.js';
import { isMirror } from '../../domain/session.js';
import { ChangeTracker, changesInWords, type FileChange } from '../../host/git/change-tracker.js';
import { commitOf, findRepository, type Repository, requireRepository } from '../../host/git/git.js';
import { ShadowRepo } from '../../host/git/shadow-repo.js';
import { privatePaths } from '../../host/sandbox/private-paths.js';
import type { SessionRecord } from './record.js';

/** Commands come in bursts, and one look covers all that follow each other within this time. */
const QUIET_MS = 750;
/** A turn typed at the terminal is heard of a little after it began. */
const TYPED_LAG_MS = 2000;
/** File times come from a coarser clock than the journal's. */
const CLOCK_TICK_MS = 10;

const memorySchema = z.object({
  repository: z.object({
    top: z.string(),
    gitDir: z.string(),
    commonDir: z.string(),
    objectFormat: z.string(),
    config: z.record(z.string(), z.string()),
  }),
  /** The tree that diffs start from. */
  base: z.string(),
  /** Set if the files could not be recorded at the start, so that `base` is the last commit instead. */
  late: z.boolean(),
  /** The tree, and the place in the journal, up to which the thread has been told of changes. */
  told: z.object({ tree: z.string(), seq: z.number() }),
});

type Memory = z.output<typeof memorySchema>;

export interface Diff {
  changes: FileChange[];
  /** Not redacted. */
  patch: { content: Buffer; cut: boolean };
  late: boolean;
}

/** What has changed in one session's workspace: since it began, and in its latest turns. */
export class Changes {
  private tracker?: ChangeTracker;
  private readonly inTurn = pLimit(1);
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly record: SessionRecord,
    private readonly dir: string,
    private readonly host: { settings(): Settings; log: Logger },
  ) {}

  /** Before a launch, and when a mirror is prompted. It never rejects. */
  async begin(): Promise<void> {
    await this.inTurn(async () => {
      const repository = this.memory ? undefined : await findRepository(this.record.session.cwd);
      // A local agent does not wait for Hero, and may have changed files already.
      if (repository) await this.start(repository, isMirror(this.record.session));
    }).catch((error: unknown) => this.warn(error));
  }

  /** Soon, tells the thread what the turns that have ended changed, if anything. */
  tellSoon(): void {
    clearTimeout(this.timer);
    const tell = (): void => void this.inTurn(() => this.tell()).catch((error: unknown) => this.warn(error));
    this.timer = setTimeout(tell, QUIET_MS).unref();
  }

  diff(): Promise<Diff> {
    return this.inTurn(async () => {
      const advice = 'Run `git init` there, or ask for single files with `!get`.';
      const { repository, base, late } =
        this.memory ?? (await this.start(await requireRepository(this.record.session.cwd, advice), true));
      const tracker = await this.trackerOf(repository);
      const tree = await tracker.record();
      return { changes: await tracker.compare(base, tree), patch: await tracker.patch(base, tree), late };
    });
  }

  private async start(repository: Repository, late: boolean): Promise<Memory> {
    const shadow = this.shadowOf(repository);
    await shadow.create();
    const empty = late ? (await shadow.git(['write-tree'])).toString().trim() : undefined;
    await shadow.copyIndex();
    this.tracker = undefined;
    const tree = await (await this.trackerOf(repository)).record();

    const base = empty ? ((await commitOf(repository)) ?? empty) : tree;
    const seq = isMirror(this.record.session) ? 0 : this.record.store.journal.lastSeq();
    const memory = { repository, base, late, told: { tree, seq } };
    this.memory = memory;
    return memory;
  }

  private async tell(): Promise<void> {
    const { record, memory } = this;
    const { store, id: sessionId } = record;
    const { cwd, channel, turnId } = record.session;
    if (!memory || !channel || turnId) return;

    const untold = { sessionId, after: memory.told.seq, limit: 1 };
    const [first] = store.journal.read({ ...untold, kinds: ['input.dispatched', 'turn.started'] });
    const [last] = store.journal.read({ ...untold, kinds: ['turn.ended'], newestFirst: true });
    if (!first || !last) return;

    const tracker = await this.trackerOf(memory.repository);
    const tree = await tracker.record();
    const began = first.at - (first.event.kind === 'turn.started' ? TYPED_LAG_MS : CLOCK_TICK_MS);
    const changes = await touchedSince(began, cwd, await tracker.compare(memory.told.tree, tree));
    store.transaction(() => {
      this.memory = { ...memory, told: { tree, seq: last.seq } };
      if (changes.length === 0) return;
      const cause = { actor: HERO, trail: last.trail };
      record.append({ kind: 'files.changed', summary: changesInWords(changes) }, cause);
    });
    await tracker.tidy([memory.base, tree]);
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

  private get memory(): Memory | undefined {
    return memorySchema.safeParse(this.record.store.cursors.get(`changes:${this.record.id}`)).data;
  }

  private set memory(memory: Memory) {
    this.record.store.cursors.set(`changes:${this.record.id}`, memory);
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
