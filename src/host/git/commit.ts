// Commits that the daemon makes. No hook runs, and none is signed.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { HeroError } from '../../domain/errors.js';
import { MOST_BYTES, readChangedFiles, stage } from './copies.js';
import type { Repository } from './git.js';
import { storeObject } from './lfs.js';
import { assertNoLinks } from './refs.js';
import { type GitSettings, settingOf } from './settings.js';
import type { ShadowRepo } from './shadow-repo.js';
import { filtersOf } from './trees.js';

const UNFINISHED = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'rebase-merge', 'rebase-apply'];

export interface Author {
  name: string;
  email: string;
}

export function authorIn(settings: GitSettings): Author {
  const [name, email] = [settingOf(settings, 'user.name'), settingOf(settings, 'user.email')];
  if (name && email) return { name, email };
  const text = "Git has no name to commit under. Set `user.name` and `user.email` on Hero's machine.";
  throw new HeroError('invalid_settings', text);
}

/** Whether a merge, a rebase or the like is under way. */
export function isMidOperation({ gitDir }: Repository): boolean {
  return UNFINISHED.some((name) => existsSync(join(gitDir, name)));
}

/**
 * The tree that `git add -A` in `cwd` would give, but for the real paths in `hidden`. A `HeroError` says why only
 * the session's own git could make it.
 */
export async function treeOfFiles(shadow: ShadowRepo, cwd: string, hidden: string[]): Promise<string> {
  const { commonDir } = shadow.repository;
  if (isMidOperation(shadow.repository))
    throw new HeroError('wrong_state', 'A merge, a rebase or the like is under way.');
  await shadow.copyIndex();
  const files = await readChangedFiles(shadow, cwd, hidden, MOST_BYTES);
  const filters = await filtersOf(
    shadow,
    files.map(({ path }) => path),
  );
  for (const file of files) {
    if (file.type !== 'file') continue;
    const filter = filters.get(file.path);
    if (file.unread)
      throw new HeroError('limit_reached', `\`${file.path}\` is too large, unreadable or hard-linked.`);
    // Without its filter, a file that git-crypt guards would be committed in the clear.
    if (filter && filter !== 'lfs')
      throw new HeroError('unsupported', `\`${file.path}\` needs the filter \`${filter}\`.`);
    if (filter) file.content = await storeObject(commonDir, file.content);
  }
  await stage(shadow, files);
  return shadow.ask(['write-tree', '--missing-ok']);
}

/** The same arguments give the same commit, so a restarted daemon knows the one that it made. */
export function makeCommit(
  shadow: ShadowRepo,
  commit: { tree: string; parents: string[]; message: string; author: Author; at: number },
): Promise<string> {
  const { tree, parents, message, author, at } = commit;
  const facts = { NAME: author.name, EMAIL: author.email, DATE: `@${Math.floor(at / 1000)} +0000` };
  const env = Object.fromEntries(
    Object.entries(facts).flatMap(([name, value]) => [
      [`GIT_AUTHOR_${name}`, value],
      [`GIT_COMMITTER_${name}`, value],
    ]),
  );
  const input = `${message.replaceAll('\r\n', '\n').trim()}\n`;
  return shadow.ask(['commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent])], { env, input });
}

/** Makes the checkout's own index match `tree`, and leaves its files alone. */
export async function resetIndex(shadow: ShadowRepo, tree: string): Promise<void> {
  const { gitDir } = shadow.repository;
  assertNoLinks(gitDir, ['index']);
  await shadow.git(['read-tree', '--reset', tree], { env: { GIT_INDEX_FILE: join(gitDir, 'index') } });
}
