// Git would open a workspace's files by name, and a session can turn a folder into a link at any moment. So Hero
// reads them itself, and gives git copies.

import { lstat, mkdir, readlink, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { readExactly } from '../files/untrusted-file.js';
import type { ShadowRepo } from './shadow-repo.js';

const MOST_FILES = 5000;
/** Past this much in all, further files are only named. */
export const MOST_BYTES = 50_000_000;

export type ChangedFile =
  | { path: string; type: 'gone' }
  | { path: string; type: 'link'; target: string }
  /** `unread`: it is too large or could not be read safely, and `content` only stands for it. */
  | { path: string; type: 'file'; content: Buffer; mode: number; unread?: true };

/** The files in `cwd` that differ from the shadow's index, but for those under the real paths in `hidden`. */
export async function readChangedFiles(
  shadow: ShadowRepo,
  cwd: string,
  hidden: string[],
  mostFileBytes: number,
): Promise<ChangedFile[]> {
  const { top } = shadow.repository;
  const paths = (await shadow.changedPaths(cwd)).filter((path) => {
    const full = join(top, path);
    if (path.endsWith('/') || path.split('/').includes('..') || !isWithin(full, cwd)) return false;
    return !hidden.some((folder) => isWithin(full, folder));
  });
  if (paths.length > MOST_FILES) {
    const text = `More than ${MOST_FILES} files have changed, such as \`${paths[0]}\`. List generated folders in \`.gitignore\`.`;
    throw new HeroError('limit_reached', text);
  }
  const files: ChangedFile[] = [];
  let room = MOST_BYTES;
  for (const path of paths) {
    const file = await readChangedFile(top, path, Math.min(room, mostFileBytes));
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
  return {
    path,
    type: 'file',
    content: Buffer.from(`\0${read} ${found.size} ${found.mtimeMs}`),
    mode,
    unread: true,
  };
}

/** The paths among these whose blob only stands for a file that was not read. */
export async function unreadAmong(shadow: ShadowRepo, blobs: Map<string, string>): Promise<Set<string>> {
  const linesOf = (ids: Iterable<string>): string => [...ids].map((id) => `${id}\n`).join('');
  const sizes = await shadow.ask(['cat-file', '--batch-check'], { input: linesOf(new Set(blobs.values())) });
  const small = [...sizes.matchAll(/^(\w+) blob \d\d$/gm)].map(([, id = '']) => id);
  const contents = await shadow.ask(['cat-file', '--batch'], { input: linesOf(small) });
  const ids = new Set([...contents.matchAll(/^(\w+) blob \d+\n\0[a-z]+ \d+ [\d.]+$/gm)].map(([, id]) => id));
  return new Set([...blobs].filter(([, id]) => ids.has(id)).map(([path]) => path));
}

/** Puts these files into the shadow's index. */
export async function stage(shadow: ShadowRepo, files: ChangedFile[]): Promise<void> {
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
  await shadow.git(['update-index', '--add', '--replace', '-z', '--stdin'], fromCopies).finally(removeCopies);

  // Takes over the real files' timestamps where their content is the same, so the next look need not read them.
  await shadow.git(['update-index', '-q', '--ignore-submodules', '--unmerged', '--refresh']);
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
