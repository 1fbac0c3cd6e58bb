import { existsSync } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Worktree } from '../../domain/session.js';
import { askRepo, entriesOf } from './git.js';
import { commitOf, findRepository } from './repository.js';
import type { ShadowRepo } from './shadow-repo.js';
import { assertNoLinks, changeRepo, inShadow, unregister, WHOLE_TREE_TIMEOUT_MS } from './worktree.js';

const UNCOMMITTED = 'it has uncommitted or untracked files';

/**
 * Removes a worktree and its branch, unless work would be lost: then it removes nothing, and returns the reason
 * as a clause. Ignored files do not count as work. Safe to repeat.
 */
export async function removeWorktree(
  tree: string,
  branch: string,
  worktree: Worktree,
): Promise<string | undefined> {
  const { commonDir, gitDir } = worktree;
  const ref = `refs/heads/${branch}`;
  const leaving = `${tree}.removed`;
  assertNoLinks(commonDir, ref);

  if (existsSync(tree)) {
    // Without a git folder it was never finished, and no session has worked in it.
    const reason = gitDir && (await workIn(tree, branch, gitDir, commonDir));
    if (reason) return reason;
    // In one step, since a tree that is half removed would look like uncommitted work.
    await rename(tree, leaving);
  }
  await rm(leaving, { recursive: true, force: true });
  await unregister(commonDir, tree);

  const tip = await commitOf({ gitDir: commonDir }, ref);
  if (!tip || (await hasOwnCommits(commonDir, [branch]))) return undefined;
  const checkouts = await ask(commonDir, ['worktree', 'list', '--porcelain']);
  if (!checkouts.split('\n').includes(`branch ${ref}`))
    await changeRepo(commonDir, ['update-ref', '--no-deref', '-d', ref, tip]);
  return undefined;
}

async function workIn(
  tree: string,
  branch: string,
  gitDir: string,
  commonDir: string,
): Promise<string | undefined> {
  const repository = await findRepository(tree);
  if (repository?.gitDir !== gitDir || repository.commonDir !== commonDir || repository.top !== tree)
    return 'it is no longer linked to its repo';
  if (existsSync(join(gitDir, 'locked'))) return 'it is locked';

  const current = await ask(gitDir, ['symbolic-ref', '--quiet', 'HEAD']).catch(() => undefined);
  if (!current) return 'its head is detached';
  const head = await commitOf(repository);
  const inFiles = head ? await inShadow(repository, (shadow) => workInFiles(shadow, head)) : UNCOMMITTED;
  if (inFiles) return inFiles;

  const branches = [branch, current.replace('refs/heads/', '')];
  return (await hasOwnCommits(commonDir, branches))
    ? 'it has commits that are on no other branch'
    : undefined;
}

async function workInFiles(shadow: ShadowRepo, head: string): Promise<string | undefined> {
  const { top } = shadow.repository;
  await shadow.copyIndex();
  const staged = await shadow.git([
    'diff-index',
    '--cached',
    '--name-only',
    '--ignore-submodules=none',
    head,
  ]);
  if (staged.length > 0) return UNCOMMITTED;

  // A fresh index has every file read, whatever the session's own index was told to overlook.
  await rm(join(shadow.dir, 'index'), { force: true });
  await shadow.git(['read-tree', head]);
  if ((await shadow.changedPaths(top, WHOLE_TREE_TIMEOUT_MS)).length > 0) return UNCOMMITTED;

  for (const entry of entriesOf(await shadow.git(['ls-files', '-z', '--stage']))) {
    const submodule = /^160000 [^\t]*\t(.*)$/s.exec(entry)?.[1];
    if (submodule && (await readdir(join(top, submodule))).length > 0)
      return `its submodule \`${submodule}\` is checked out`;
  }
  return undefined;
}

async function hasOwnCommits(commonDir: string, branches: string[]): Promise<boolean> {
  const own = branches.map((branch) => `refs/heads/${branch}`);
  const others = [...branches.map((branch) => `--exclude=${branch}`), '--branches', '--remotes'];
  return (
    (await ask(commonDir, ['rev-list', '-1', '--ignore-missing', ...own, '--not', ...others, '--'])) !== ''
  );
}

function ask(gitDir: string, args: string[]): Promise<string> {
  return askRepo(args, { cwd: gitDir, env: { GIT_DIR: gitDir } });
}
