// The daemon's writes in a git folder that a session can write in too.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { realPathSoFar } from '../../config/paths.js';
import { HeroError } from '../../domain/errors.js';
import { askGitDir, entriesOf, type Repository } from './git.js';

/** A session must not lead the daemon's writes out of the git folder. */
export function assertNoLinks(gitDir: string, names: string[]): void {
  for (const path of names.map((name) => join(gitDir, name))) {
    if (realPathSoFar(path) !== path)
      throw new HeroError('unsupported', `\`${path}\` leads through a link. Make it a plain file or folder.`);
  }
  if (!existsSync(gitDir)) throw new HeroError('not_found', `The repo \`${gitDir}\` is gone.`);
}

export function assertRefIsPlain(commonDir: string, ref: string): void {
  assertNoLinks(commonDir, ['worktrees', 'packed-refs', 'logs/HEAD', ref, `logs/${ref}`]);
}

/** For commands that move refs. Newer gits also take hooks from settings, which `core.hooksPath` does not stop. */
export async function changeRepo(commonDir: string, args: string[]): Promise<void> {
  const query = ['config', '-z', '--name-only', '--get-regexp', String.raw`^hook\..+\.command$`];
  const hooks = entriesOf(await askGitDir(commonDir, query).catch(() => ''));
  const config = Object.fromEntries(hooks.map((key) => [key.replace(/command$/, 'enabled'), 'false']));
  await askGitDir(commonDir, args, config);
}

/** With `from`, it fails unless the ref is still there. */
export async function moveRef(commonDir: string, ref: string, to: string, from?: string): Promise<void> {
  assertRefIsPlain(commonDir, ref);
  await changeRepo(commonDir, ['update-ref', '--no-deref', '-m', 'hero', ref, to, ...(from ? [from] : [])]);
}

/** The branch that a checkout is on. Nothing on a detached head. */
export async function branchOf({ gitDir }: Pick<Repository, 'gitDir'>): Promise<string | undefined> {
  const ref = await askGitDir(gitDir, ['symbolic-ref', '--quiet', 'HEAD']).catch(() => '');
  return /^refs\/heads\/(.+)$/.exec(ref)?.[1];
}
