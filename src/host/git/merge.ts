// Merging into the operator's own checkout, where a merge that cannot finish must change nothing.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { HeroError, messageOf } from '../../domain/errors.js';
import { MOST_BYTES, readChangedFiles, stage } from './copies.js';
import { entriesOf, isGarbled } from './git.js';
import { isAncestor, mergeBase } from './history.js';
import { pointerTo } from './lfs.js';
import { assertNoLinks } from './refs.js';
import type { ShadowRepo } from './shadow-repo.js';
import { checkOut, type Difference, differences, filtersOf, obstructed, updateIndex } from './trees.js';

export interface Merged {
  tree: string;
  isFastForward: boolean;
  /** With any, the tree is of no use. */
  conflicts: string[];
}

/** Writes objects, and nothing else. */
export async function mergeTrees(shadow: ShadowRepo, ours: string, theirs: string): Promise<Merged> {
  if (await isAncestor(shadow, ours, theirs))
    return { tree: await shadow.ask(['rev-parse', `${theirs}^{tree}`]), isFastForward: true, conflicts: [] };
  if (!(await mergeBase(shadow, ours, theirs)))
    throw new HeroError('wrong_state', 'The two branches share no history. Merge them at a terminal.');

  const args = ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', ours, theirs];
  const output = await shadow.git(args, { alsoFine: 1 }).catch((error: unknown) => {
    if (!/usage: git merge-tree|unknown rev/.test(messageOf(error))) throw error;
    throw new HeroError(
      'missing_program',
      'Both branches have moved, and merging those takes git 2.38 or later.',
    );
  });
  const [tree = '', ...conflicts] = entriesOf(output);
  if (!tree)
    throw new HeroError('unavailable', 'Git could not merge the two branches. Try it at a terminal.');
  return { tree, isFastForward: false, conflicts };
}

/**
 * The paths with uncommitted work that going from `head` to `tree` would overwrite. One that is as in `tree` already
 * is not in the way, so a move that was cut short can be finished.
 */
export async function inTheWay(shadow: ShadowRepo, head: string, tree: string): Promise<string[]> {
  const changes = await differences(shadow, head, tree);
  const wanted = new Map(changes.map(({ path, to }) => [path, to]));
  const garbled = [...wanted.keys()].find(isGarbled);
  if (garbled)
    throw new HeroError('unsupported', `The name \`${garbled}\` is not UTF-8. Merge at a terminal.`);
  const paths = new Set<string>();
  const compare = async (): Promise<Difference[]> => {
    const found = await differences(shadow, head, await shadow.ask(['write-tree', '--missing-ok']));
    for (const { path, to } of found) if (wanted.has(path) && wanted.get(path) !== to) paths.add(path);
    return found;
  };

  await shadow.copyIndex();
  await compare();
  // Git would overlook edits to files with these flags. One that a sparse checkout leaves out has none.
  const flagged = entriesOf(await shadow.git(['ls-files', '-z', '-v']))
    .filter((entry) => /^[a-zS]/.test(entry))
    .map((entry) => entry.slice(2))
    .filter((path) => wanted.has(path) && existsSync(join(shadow.repository.top, path)));
  for (const flag of flagged.length > 0 ? ['--no-skip-worktree', '--no-assume-unchanged'] : [])
    await shadow.git(['update-index', flag, '-z', '--stdin'], { input: `${flagged.join('\0')}\0` });
  const files = await readChangedFiles(shadow, shadow.repository.top, [], MOST_BYTES);
  const concerned = files.filter(({ path }) => wanted.has(path));
  const filters = await filtersOf(shadow, [...wanted.keys()], tree);
  for (const file of concerned)
    if (file.type === 'file' && filters.get(file.path) === 'lfs')
      file.content = await pointerTo(file.content);
  await stage(shadow, concerned);
  const present = new Set((await compare()).map(({ path }) => path));

  const [path, filter] = [...filters].find(([, name]) => name !== 'lfs') ?? [];
  if (path)
    throw new HeroError('unsupported', `\`${path}\` needs the filter \`${filter}\`. Merge at a terminal.`);
  return [
    ...paths,
    ...(await obstructed(
      shadow,
      changes.filter((change) => !present.has(change.path)),
    )),
  ];
}

/** Takes the checkout's index and files from `head` to `tree`, and leaves all other paths alone. */
export async function moveCheckout(shadow: ShadowRepo, head: string, tree: string): Promise<void> {
  const { gitDir } = shadow.repository;
  const changes = await differences(shadow, head, tree);
  assertNoLinks(gitDir, ['index']);
  // First, since it fails if another git is at work there.
  await updateIndex(shadow, join(gitDir, 'index'), changes);
  await checkOut(shadow, changes, tree);
  const refresh = ['update-index', '-q', '--ignore-submodules', '--refresh'];
  await shadow.git(refresh, { env: { GIT_INDEX_FILE: join(gitDir, 'index') }, alsoFine: 1 });
}
