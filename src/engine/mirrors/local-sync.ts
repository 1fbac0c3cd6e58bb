import { type FSWatcher, watch } from 'node:fs';
import { lstat, readdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Logger } from 'pino';
import { HERO } from '../../domain/actor.js';
import { SerialJob } from '../../domain/async.js';
import { DAY_MS, HOUR_MS } from '../../domain/time.js';
import { sessionEnvironment } from '../../policy/environment.js';
import type { LocalConversation, LocalConversations, Runtime } from '../../runtimes/kit/runtime.js';
import type { Services } from '../commands/command.js';
import { SessionRecord } from '../sessions/record.js';
import { beginEnd } from '../sessions/transitions.js';
import type { Store } from '../store.js';
import { Mirrors, type Source, type SyncedRepo, syncedRepos } from './mirrors.js';

/** File events do the work. These two are the safety net: for transcripts in use, and for all the others. */
const TICK_MS = 3000;
const SWEEP_MS = 60_000;
const IN_USE_MS = HOUR_MS;
/** A file's time comes from a coarser clock than the times in it. */
const CLOCK_MARGIN_MS = 2000;
/** Nobody ends the threads of local sessions, so they would fill every list. */
const QUIET_MS = 14 * DAY_MS;

type SyncOptions = Pick<Services, 'store' | 'sessions' | 'runtimes' | 'settings' | 'threads'> & {
  log: Logger;
};

type Program = Omit<Source, 'id' | 'transcript'> & { folders: TranscriptFolders };

/** Shows the conversations that the user holds outside Hero, by following the programs' own transcripts. */
export class LocalSync {
  private readonly mirrors: Mirrors;
  private readonly programs: Program[];
  private readonly job: SerialJob;
  private readonly stopping = new AbortController();
  /** By path: the transcripts to look at next, and those to look at on every tick. */
  private readonly due = new Map<string, Source>();
  private readonly inUse = new Map<string, Source>();
  private sweepAt = 0;
  private timer?: NodeJS.Timeout;

  constructor(private readonly options: SyncOptions) {
    const { store, sessions, runtimes, settings, log } = options;
    this.mirrors = new Mirrors(store, sessions, settings, options.threads);
    this.programs = [...runtimes.values()].flatMap((runtime) => this.programOf(runtime) ?? []);
    this.job = new SerialJob(
      () => this.work(),
      (error) => log.warn({ err: error }, 'Could not sync local sessions'),
    );
  }

  /** Call it at the start, and when the settings change. Resolves when all has been read, and never rejects. */
  refresh(): Promise<void> {
    this.sweepAt = 0;
    return this.job.request();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.job.idle();
    this.rest();
  }

  private programOf(runtime: Runtime): Program | undefined {
    const { local } = runtime;
    if (!local) return undefined;
    const env = sessionEnvironment(this.options.settings(), runtime.providerEnv);
    const onTranscript = (conversation: LocalConversation): void => {
      this.due.set(conversation.transcript, { runtime, local, env, ...conversation });
      void this.job.request();
    };
    const onFolder = (): void => void this.refresh();
    const folders = new TranscriptFolders(local, local.root(env), onTranscript, onFolder, this.options.log);
    return { runtime, local, env, folders };
  }

  private async work(): Promise<void> {
    const { store, settings, log } = this.options;
    const { signal } = this.stopping;
    if (signal.aborted) return;
    this.timer ??= setInterval(() => this.tick(), TICK_MS);

    const repos = syncedRepos(store, settings(), this.options.threads);
    const sweeps = Date.now() >= this.sweepAt;
    if (repos.length === 0) {
      retireMirrors(store, repos);
      return this.rest();
    }
    if (sweeps) await this.sweep(repos.map(({ path }) => path));

    const oldest = Math.min(...repos.map(({ since }) => since)) - CLOCK_MARGIN_MS;
    const batch = [...this.due.values()];
    this.due.clear();
    for (const source of batch) {
      if (signal.aborted) return;
      await this.look(source, oldest).catch((error: unknown) => {
        log.warn({ err: error, transcript: source.transcript }, 'Could not read a local session');
      });
    }
    if (sweeps) retireMirrors(store, repos);
  }

  private async sweep(repoPaths: string[]): Promise<void> {
    this.sweepAt = Date.now() + SWEEP_MS;
    for (const { folders, ...program } of this.programs) {
      for (const found of await folders.list(repoPaths))
        this.due.set(found.transcript, { ...program, ...found });
    }
  }

  private async look(source: Source, oldest: number): Promise<void> {
    const { transcript, local, id, env } = source;
    const wasWorking = this.inUse.has(transcript) && this.mirrors.isWorking(source);
    // Asked first, so that all that an ended process wrote is read before its turn is given up.
    const isGone = wasWorking && !(await local.isOpen(id, env));
    const stats = await lstat(transcript).catch(() => undefined);
    if (!stats?.isFile() || stats.mtimeMs < oldest) return void this.inUse.delete(transcript);

    this.inUse.set(transcript, source);
    if (!(await this.mirrors.catchUp(source, stats.size, this.stopping.signal))) return;
    const quietMs = Date.now() - stats.mtimeMs;
    if (isGone && quietMs > TICK_MS) this.mirrors.loseTurn(source);
    if (quietMs > IN_USE_MS && !this.mirrors.isWorking(source)) this.inUse.delete(transcript);
  }

  private tick(): void {
    for (const [transcript, source] of this.inUse) this.due.set(transcript, source);
    void this.job.request();
  }

  private rest(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    for (const { folders } of this.programs) folders.close();
    this.due.clear();
    this.inUse.clear();
  }
}

/** Ends the mirrors that have long been quiet, and those of repos that no longer sync. */
function retireMirrors(store: Store, synced: SyncedRepo[]): void {
  const mirrors = store.sessions.inState('closed').filter(({ phase }) => phase === 'mirrored');
  for (const { id, repo, activeAt } of mirrors) {
    const syncs = synced.some(({ name }) => name === repo);
    if (syncs && Date.now() - activeAt < QUIET_MS) continue;

    const record = new SessionRecord(store, id);
    store.transaction(() => {
      if (!syncs)
        record.notify('info', 'Local sessions no longer sync in this repo. Yours goes on by itself.');
      beginEnd(record, { actor: HERO }, 'retired');
    });
  }
}

/** Finds one program's transcripts, and watches their folders. A recursive watch would cost a handle a file on Linux. */
class TranscriptFolders {
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(
    private readonly local: LocalConversations,
    private readonly root: string,
    private readonly onTranscript: (conversation: LocalConversation) => void,
    /** A folder has come or gone, so it is time to `list` again. */
    private readonly onFolder: () => void,
    private readonly log: Logger,
  ) {}

  /** The transcripts that may belong to these repos. A folder is watched before it is read, so no change is missed. */
  async list(repoPaths: string[]): Promise<LocalConversation[]> {
    const stale = [...this.watchers.values()];
    this.watchers.clear();
    try {
      await this.watchForRoot();
      return await this.walk([], repoPaths);
    } finally {
      for (const watcher of stale) watcher.close();
    }
  }

  close(): void {
    for (const watcher of this.watchers.values()) watcher.close();
    this.watchers.clear();
  }

  private async walk(names: string[], repoPaths: string[]): Promise<LocalConversation[]> {
    const folder = join(this.root, ...names);
    const leadsOn = (name: string): boolean => this.local.mayHold([...names, name], repoPaths);
    if (!(await isFolder(folder))) return [];
    this.watch(folder, (name) => {
      const id = this.local.idOf(name);
      if (id) this.onTranscript({ id, transcript: join(folder, name) });
      else if (leadsOn(name)) this.onFolder();
    });

    let found: LocalConversation[] = [];
    for (const name of await readdir(folder).catch(() => [])) {
      const id = this.local.idOf(name);
      if (id) found.push({ id, transcript: join(folder, name) });
      else if (leadsOn(name)) found = found.concat(await this.walk([...names, name], repoPaths));
    }
    return found;
  }

  /** Watches the nearest folder above the root that exists. */
  private async watchForRoot(): Promise<void> {
    let awaited = this.root;
    while (!(await isFolder(dirname(awaited)))) awaited = dirname(awaited);
    this.watch(dirname(awaited), (name) => {
      if (name === basename(awaited)) this.onFolder();
    });
    if (awaited !== this.root && (await isFolder(awaited))) this.onFolder();
  }

  private watch(folder: string, onChange: (name: string) => void): void {
    const onError = (error: unknown): void =>
      this.log.debug({ err: error, folder }, 'Cannot watch a folder, so its changes are found late');
    try {
      const watcher = watch(folder, { persistent: false }, (_type, name) => onChange(name ?? ''));
      this.watchers.set(folder, watcher.on('error', onError));
    } catch (error) {
      onError(error);
    }
  }
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}
