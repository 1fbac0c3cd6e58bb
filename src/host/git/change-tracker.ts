import { createHash } from 'node:crypto';
import { lstat, mkdir, readlink, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { readExactly } from '../files/untrusted-file.js';
import { entriesOf } from './git.js';
import type { ShadowRepo } from './shadow-repo.js';

const MOST_PATCH_BYTES = 5_000_000;
/** After this much has been stored, the versions that no diff needs are removed. */
const PRUNE_AFTER_BYTES = 50_000_000;

const MOST_FILES = 5000;
const MOST_FILE_BYTES = 2_000_000;
/** Past this much in all, further files are only named. */
const MOST_BYTES = 50_000_000;

const LISTED_FILES = 20;
const NAME_CHARS = 120;

type ChangedFile =
  | { path: string; type: 'gone' }
  | { path: string; type: 'link'; target: string }
  | { path: string; type: 'file'; content: Buffer; mode: number };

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
    private readonly shadow: ShadowRepo,
    private readonly cwd: string,
    private readonly hidden: string[],
  ) {}

  /** The tree of the files as they are now. When nothing has changed, this is one git call. */
  async record(): Promise<string> {
    const { top } = this.shadow.repository;
    const paths = (await this.shadow.changedPaths(this.cwd)).filter((path) => this.isRecorded(path));
    const files = await readChangedFiles(top, paths);
    // A file that is only named never matches the index, and so is listed every time.
    const digest = digestOf(files);
    if (this.last && (files.length === 0 || digest === this.last.digest)) return this.last.tree;

    this.last = undefined;
    await rm(join(this.shadow.dir, 'index.lock'), { force: true });
    if (files.length > 0) await this.updateIndex(files);
    const tree = (await this.shadow.git(['write-tree', '--missing-ok'])).toString().trim();
    this.last = { tree, digest };
    return tree;
  }

  async compare(before: string, after: string): Promise<FileChange[]> {
    if (before === after) return [];
    const entries = entriesOf(await this.shadow.git(this.diffArguments(before, after, '--numstat', '-z')));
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

  /** Not redacted. A patch that is `cut` ends with a whole line. */
  async patch(before: string, after: string): Promise<{ content: Buffer; cut: boolean }> {
    const args = this.diffArguments(before, after, '--patch');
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

  private isRecorded(path: string): boolean {
    const full = join(this.shadow.repository.top, path);
    if (path.endsWith('/') || path.split('/').includes('..') || !isWithin(full, this.cwd)) return false;
    return !this.hidden.some((hidden) => isWithin(full, hidden));
  }

  private async updateIndex(files: ChangedFile[]): Promise<void> {
    const { shadow } = this;
    const listOf = (some: ChangedFile[]): string => some.map(({ path }) => `${path}\0`).join('');
    const gone = files.filter(({ type }) => type === 'gone');
    if (gone.length > 0)
      await shadow.git(['update-index', '--force-remove', '-z', '--stdin'], { input: listOf(gone) });

    const present = files.filter(({ type }) => type !== 'gone');
    if (present.length === 0) return;
    const copies = join(shadow.dir, 'copies');
    const removeCopies = (): Promise<void> => rm(copies, { recursive: true, force: true });
    await removeCopies();
    await writeCopies(copies, present);
    const fromCopies = { cwd: copies, env: { GIT_WORK_TREE: copies }, input: listOf(present) };
    await shadow
      .git(['update-index', '--add', '--replace', '-z', '--stdin'], fromCopies)
      .finally(removeCopies);
    for (const file of present) this.storedBytes += file.type === 'file' ? file.content.length : 0;

    // Takes over the real files' timestamps where their content is the same, so the next look need not read them.
    await shadow.git(['update-index', '-q', '--ignore-submodules', '--unmerged', '--refresh']);
  }

  private diffArguments(before: string, after: string, ...format: string[]): string[] {
    const prefix = relative(this.shadow.repository.top, this.cwd);
    const scope = prefix ? [`--relative=${prefix}/`] : [];
    return ['diff-tree', '-r', '--find-renames', '--ignore-submodules', ...scope, ...format, before, after];
  }
}

function digestOf(files: ChangedFile[]): string {
  const hash = createHash('sha256');
  for (const file of files) {
    if (file.type === 'file') hash.update(`${file.path}\0${file.mode}\0`).update(file.content);
    else hash.update(JSON.stringify(file));
  }
  return hash.digest('hex');
}

// Git would open these files by name, and a session can turn a folder into a link at any moment. So Hero reads
// them itself, and gives git copies.

async function readChangedFiles(top: string, paths: string[]): Promise<ChangedFile[]> {
  if (paths.length > MOST_FILES) {
    const text = `More than ${MOST_FILES} files have changed, such as \`${paths[0]}\`. List generated folders in \`.gitignore\`.`;
    throw new HeroError('limit_reached', text);
  }
  const files: ChangedFile[] = [];
  let room = MOST_BYTES;
  for (const path of paths) {
    const file = await readChangedFile(top, path, Math.min(room, MOST_FILE_BYTES));
    if (file.type === 'file') room -= file.content.length;
    files.push(file);
  }
  return files;
}

async function readChangedFile(top: string, path: string, mostBytes: number): Promise<ChangedFile> {
  const full = join(top, path);
  const isDirect = (await realpath(dirname(full)).catch(() => undefined)) === dirname(full);
  const found = isDirect && (await lstat(full).catch(() => undefined));
  if (!found || !(found.isFile() || found.isSymbolicLink())) return { path, type: 'gone' };
  if (found.isSymbolicLink()) return { path, type: 'link', target: await readlink(full) };

  const read = await readExactly(full, mostBytes).catch(() => 'unreadable' as const);
  const mode = found.mode & 0o100 ? 0o700 : 0o600;
  if (typeof read !== 'string') return { path, type: 'file', content: read, mode };
  // The zero byte has git report it as a binary file, and the rest changes when the file does.
  return { path, type: 'file', content: Buffer.from(`\0${read} ${found.size} ${found.mtimeMs}`), mode };
}

async function writeCopies(folder: string, files: ChangedFile[]): Promise<void> {
  // Every folder comes first, so that nothing is written through one of the links.
  for (const parent of new Set(files.map(({ path }) => dirname(join(folder, path)))))
    await mkdir(parent, { recursive: true });

  for (const file of files) {
    const path = join(folder, file.path);
    if (file.type === 'link') await symlink(file.target, path);
    if (file.type === 'file') await writeFile(path, file.content, { mode: file.mode, flag: 'wx' });
  }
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
