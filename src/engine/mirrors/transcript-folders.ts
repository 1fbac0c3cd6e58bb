import { type FSWatcher, watch } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Logger } from 'pino';
import type { LocalConversation, LocalConversations } from '../../runtimes/kit/runtime.js';

export interface FolderListener {
  onTranscript(conversation: LocalConversation): void;
  /** A folder has come or gone, so it is time to `list` again. */
  onFolder(): void;
}

/** Finds one program's transcripts, and watches their folders. A recursive watch would cost a handle a file on Linux. */
export class TranscriptFolders {
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(
    private readonly local: LocalConversations,
    private readonly root: string,
    private readonly listener: FolderListener,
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
      if (id) this.listener.onTranscript({ id, transcript: join(folder, name) });
      else if (leadsOn(name)) this.listener.onFolder();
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
      if (name === basename(awaited)) this.listener.onFolder();
    });
    if (awaited !== this.root && (await isFolder(awaited))) this.listener.onFolder();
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
