// Taking a checkout's files from one tree to another, without git writing in the checkout.

import { randomUUID } from 'node:crypto';
import { chmod, lstat, mkdir, readdir, readFile, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { placeFiles } from '../files/place-files.js';
import { entriesOf } from './git.js';
import { copyObject, MOST_POINTER_BYTES, objectIdIn } from './lfs.js';
import type { ShadowRepo } from './shadow-repo.js';

export const SUBMODULE_MODE = '160000';

/** One path in two trees. Each side is a mode and an object's id, as in `100644 e69de29…`, or missing. */
export interface Difference {
  /** From the checkout's top. */
  path: string;
  from?: string;
  to?: string;
}

export async function differences(shadow: ShadowRepo, from: string, to: string): Promise<Difference[]> {
  const entries = entriesOf(await shadow.git(['diff-tree', '-r', '-z', '--no-renames', from, to]));
  const side = (mode = '', id = '') => (Number(mode) === 0 ? undefined : `${mode} ${id}`);
  const found: Difference[] = [];
  for (let at = 0; at < entries.length; at += 2) {
    const [fromMode, toMode, fromId, toId] = entries[at]?.slice(1).split(' ') ?? [];
    found.push({ path: entries[at + 1] ?? '', from: side(fromMode, fromId), to: side(toMode, toId) });
  }
  return found;
}

/** Gives these paths their `to` side in an index. */
export async function updateIndex(shadow: ShadowRepo, file: string, changes: Difference[]): Promise<void> {
  const removed = `0 ${'0'.repeat(shadow.repository.objectFormat === 'sha256' ? 64 : 40)}`;
  const input = changes.map(({ path, to = removed }) => `${to}\t${path}\0`).join('');
  await shadow.git(['update-index', '-z', '--index-info'], { env: { GIT_INDEX_FILE: file }, input });
}

/** The tree `base` with these changes. */
export function treeWith(shadow: ShadowRepo, base: string, changes: Difference[]): Promise<string> {
  return withScratch(shadow, async (index) => {
    const env = { GIT_INDEX_FILE: index };
    await shadow.git(['read-tree', base], { env });
    await updateIndex(shadow, index, changes);
    return shadow.ask(['write-tree', '--missing-ok'], { env });
  });
}

/** Those of these paths that the `.gitignore` files of `tree` have git ignore. */
export function ignoredBy(shadow: ShadowRepo, tree: string, paths: string[]): Promise<string[]> {
  return withScratch(shadow, async (folder) => {
    const env = { GIT_INDEX_FILE: `${folder}.index` };
    await mkdir(folder);
    await shadow.git(['read-tree', tree], { env });
    const rules = await shadow.git(['ls-files', '-z', '--', ':(glob)**/.gitignore'], { env });
    const there = { cwd: folder, env: { ...env, GIT_WORK_TREE: folder } };
    await shadow.git(['checkout-index', '-z', '--stdin'], { ...there, input: rules.toString() });
    const input = paths.map((path) => `./${path}\0`).join('');
    const found = await shadow.git(['check-ignore', '--no-index', '-z', '--stdin'], {
      ...there,
      input,
      alsoFine: 1,
    });
    return entriesOf(found).map((path) => path.slice('./'.length));
  });
}

/** By path, the filter that `.gitattributes` names, for those that have one. With a `tree`, as its own files say. */
export async function filtersOf(
  shadow: ShadowRepo,
  paths: string[],
  tree?: string,
): Promise<Map<string, string>> {
  const input = paths.map((path) => `${path}\0`).join('');
  const ask = (flags: string[], env = {}) =>
    shadow.git(['check-attr', ...flags, '-z', '--stdin', 'filter'], { input, env });
  const inTree = async (index: string): Promise<Buffer> => {
    await shadow.git(['read-tree', `${tree}`], { env: { GIT_INDEX_FILE: index } });
    return ask(['--cached'], { GIT_INDEX_FILE: index });
  };
  const entries = entriesOf(await (tree ? withScratch(shadow, inTree) : ask([])));
  const filters = new Map<string, string>();
  for (let at = 0; at < entries.length; at += 3) {
    const [path = '', , filter = ''] = entries.slice(at, at + 3);
    if (!/^(unspecified|unset|set)$/.test(filter)) filters.set(path, filter);
  }
  return filters;
}

/** The new paths whose place is taken by something that git does not track, such as an ignored file. */
export async function obstructed({ repository }: ShadowRepo, changes: Difference[]): Promise<string[]> {
  const leaving = new Set(changes.filter(({ to }) => !to).map(({ path }) => path));
  const emptied = new Set([...leaving].flatMap(foldersAbove));
  const isTaken = async (path: string, byFolderToo: boolean): Promise<boolean> => {
    const found = await lstat(join(repository.top, path)).catch(() => undefined);
    if (!found || leaving.has(path)) return false;
    if (!found.isDirectory() || !byFolderToo) return !found.isDirectory();
    if (!emptied.has(path)) return true;
    const inside = await readdir(join(repository.top, path));
    return (await Promise.all(inside.map((name) => isTaken(join(path, name), true)))).includes(true);
  };
  const paths: string[] = [];
  for (const { path, from, to } of changes) {
    if (from || to?.startsWith(SUBMODULE_MODE)) continue;
    const above = await Promise.all(foldersAbove(path).map((folder) => isTaken(folder, false)));
    if (above.includes(true) || (await isTaken(path, true))) paths.push(path);
  }
  return paths;
}

function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === '.' ? [] : [folder, ...foldersAbove(folder)];
}

/** Gives these files their `to` side, from `tree`. An LFS file gets its content if the repo has that. Submodules stay. */
export function checkOut(shadow: ShadowRepo, changes: Difference[], tree: string): Promise<void> {
  const files = changes.filter(({ from, to }) => !(to ?? from)?.startsWith(SUBMODULE_MODE));
  const written = files.filter(({ to }) => to);
  return withScratch(shadow, async (folder) => {
    const index = `${folder}.index`;
    await updateIndex(shadow, index, written);
    await shadow.git(['checkout-index', '--all', `--prefix=${folder}/`], { env: { GIT_INDEX_FILE: index } });
    const paths = written.map(({ path }) => path);
    for (const [path, filter] of await filtersOf(shadow, paths, tree))
      if (filter === 'lfs') await fillPointer(shadow.repository.commonDir, join(folder, path));
    await placeFiles(
      shadow.repository.top,
      files.map(({ path, to }) => ({ path, source: to && join(folder, path) })),
    );
  });
}

async function fillPointer(commonDir: string, file: string): Promise<void> {
  const found = await lstat(file);
  const id = found.isFile() && found.size <= MOST_POINTER_BYTES && objectIdIn(await readFile(file));
  const copy = join(dirname(file), randomUUID());
  if (!id || !(await copyObject(commonDir, id, copy))) return;
  await chmod(copy, found.mode);
  await rename(copy, file);
}

/** Lends an unused path in the shadow, and the same with `.index` after it. */
async function withScratch<Result>(
  shadow: ShadowRepo,
  work: (path: string) => Promise<Result>,
): Promise<Result> {
  const path = join(shadow.dir, `scratch-${randomUUID()}`);
  try {
    return await work(path);
  } finally {
    for (const each of [path, `${path}.index`]) await rm(each, { recursive: true, force: true });
  }
}
