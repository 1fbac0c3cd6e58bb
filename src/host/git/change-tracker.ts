import { createHash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { type ChangedFile, readChangedFiles, stage } from './copies.js';
import { entriesOf } from './git.js';
import type { ShadowRepo } from './shadow-repo.js';

const MOST_PATCH_BYTES = 5_000_000;
/** After this much has been stored, the versions that no diff needs are removed. */
const PRUNE_AFTER_BYTES = 50_000_000;

const MOST_FILE_BYTES = 2_000_000;

export const LISTED_FILES = 20;
const NAME_CHARS = 120;

export interface FileChange {
  /** From the workspace's folder. */
  path: string;
  /** The name that it had, if it was renamed. */
  from?: string;
  /** Missing for a file that is binary, too large, or could not be read safely. */
  lines?: { added: number; removed: number };
}

/** Records a workspace's files as git trees, and compares those. Make one call at a time. */
export class ChangeTracker {
  private last?: { tree: string; digest: string };
  private storedBytes = 0;

  /** `hidden` holds the real paths that are never recorded. */
  constructor(
    readonly shadow: ShadowRepo,
    private readonly cwd: string,
    private readonly hidden: string[],
  ) {}

  /** The tree of the files as they are now. When nothing has changed, this is one git call. */
  async record(): Promise<string> {
    const files = await readChangedFiles(this.shadow, this.cwd, this.hidden, MOST_FILE_BYTES);
    // A file that is only named never matches the index, and so is listed every time.
    const digest = digestOf(files);
    if (this.last && (files.length === 0 || digest === this.last.digest)) return this.last.tree;

    this.last = undefined;
    await rm(join(this.shadow.dir, 'index.lock'), { force: true });
    await stage(this.shadow, files);
    for (const file of files) this.storedBytes += file.type === 'file' ? file.content.length : 0;
    const tree = (await this.shadow.git(['write-tree', '--missing-ok'])).toString().trim();
    this.last = { tree, digest };
    return tree;
  }

  async compare(before: string, after: string): Promise<FileChange[]> {
    if (before === after) return [];
    return changesIn(await this.shadow.git(this.diffArguments(before, after, '--numstat', '-z')));
  }

  /** Not redacted. A patch that is `cut` ends with a whole line. */
  async patch(
    before: string,
    after: string,
    paths: string[] = [],
  ): Promise<{ content: Buffer; cut: boolean }> {
    const only = paths.map((path) => `:(literal)${join(this.prefix, path)}`);
    const args = [...this.diffArguments(before, after, '--patch'), '--', ...only];
    const output = await this.shadow.git(args, { cutAt: MOST_PATCH_BYTES });
    // Git ends a hunk's header with the start of some earlier line, which may be part of a secret.
    const text = output.toString('latin1', 0, output.lastIndexOf('\n') + 1);
    const content = Buffer.from(text.replace(/(?<=\n@@ [-+\d, ]+ @@) [^\n]*/g, ''), 'latin1');
    return { content, cut: output.length >= MOST_PATCH_BYTES };
  }

  /** Bounds the disk that old versions take. The trees in `keep` stay whole. */
  async tidy(keep: string[]): Promise<void> {
    if (this.storedBytes < PRUNE_AFTER_BYTES) return;
    this.storedBytes = 0;
    await this.shadow.git(['prune', '--expire=now', ...keep]);
  }

  private get prefix(): string {
    return relative(this.shadow.repository.top, this.cwd);
  }

  private diffArguments(before: string, after: string, ...format: string[]): string[] {
    const scope = this.prefix ? [`--relative=${this.prefix}/`] : [];
    return ['diff-tree', '-r', '--find-renames', '--ignore-submodules', ...scope, ...format, before, after];
  }
}

/** Reads the output of `--numstat -z`. */
export function changesIn(numstat: Buffer): FileChange[] {
  const entries = entriesOf(numstat);
  const changes: FileChange[] = [];
  for (let at = 0; at < entries.length; at++) {
    const [, added, removed, name] = /^(\S+)\t(\S+)\t(.*)$/s.exec(entries[at] ?? '') ?? [];
    const lines = added === '-' ? undefined : { added: Number(added), removed: Number(removed) };
    // A rename has no name of its own: its two names follow it.
    const names = name ? { path: name } : { from: entries[++at], path: entries[++at] ?? '' };
    changes.push({ ...names, lines });
  }
  return changes;
}

function digestOf(files: ChangedFile[]): string {
  const hash = createHash('sha256');
  for (const file of files) {
    if (file.type === 'file') hash.update(`${file.path}\0${file.mode}\0`).update(file.content);
    else hash.update(JSON.stringify(file));
  }
  return hash.digest('hex');
}

/** "3 files changed (+10 −2)". A lone file goes by its name. */
export function changesInWords(changes: FileChange[]): string {
  const [first] = changes;
  const what = first && changes.length === 1 ? `\`${nameOf(first)}\`` : `${changes.length} files`;
  const sum = (side: 'added' | 'removed'): number =>
    changes.reduce((total, { lines }) => total + (lines?.[side] ?? 0), 0);
  const [added, removed] = [sum('added'), sum('removed')];
  return `${what} changed${added + removed > 0 ? ` (+${added} −${removed})` : ''}`;
}

/** For a block that is shown verbatim. */
export function diffstat(changes: FileChange[]): string {
  return changes.length > 1 ? `${changesInWords(changes)}\n${changeList(changes)}` : changeList(changes);
}

/** One line a file, for the first few. */
export function changeList(changes: FileChange[]): string {
  const rows = changes.slice(0, LISTED_FILES).map((change) => {
    const { lines } = change;
    return `${nameOf(change)}  ${lines ? `+${lines.added} −${lines.removed}` : '(binary, large or linked)'}`;
  });
  const more = changes.length - rows.length;
  return [...rows, ...(more > 0 ? [`and ${more} more`] : [])].join('\n');
}

function nameOf({ path, from }: FileChange): string {
  const name = (from ? `${from} → ${path}` : path).replace(/[\p{Cc}`]/gu, '?');
  return name.length > NAME_CHARS ? `…${name.slice(-NAME_CHARS)}` : name;
}
