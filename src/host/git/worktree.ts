import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import type { SessionId, Worktree } from '../../domain/session.js';
import { readExactly } from '../files/untrusted-file.js';
import { askGitDir, commitOf, findRepository, type Repository, requireRepository } from './git.js';
import type { Commits } from './history.js';
import { idOfFile, MOST_POINTER_BYTES, objectIdIn } from './lfs.js';
import { assertRefIsPlain, branchOf, changeRepo } from './refs.js';
import type { ShadowRepo } from './shadow-repo.js';
import {
  agentSettingsOf,
  fillCheckout,
  inShadow,
  submodulesIn,
  WHOLE_TREE_TIMEOUT_MS,
} from './worktree-files.js';

const WITHOUT = 'start without `--worktree` and `worktree = true`';
const UNCOMMITTED = 'it has uncommitted or untracked files';

/** Git trips over a worktree that another git is half way through adding. */
const inTurn = pLimit(1);

export function worktreeBranch(id: SessionId): string {
  return `hero/${id}`;
}

/** Checks that the repo can have a worktree, and changes nothing. */
export async function planWorktree(repoPath: string): Promise<Worktree> {
  const repository = await requireRepository(repoPath, `Run \`git init\` there and commit, or ${WITHOUT}.`);
  if (repository.top !== repoPath) {
    const text = `\`${repoPath}\` is only a part of the git repo \`${repository.top}\`. List that as a repo, or ${WITHOUT}.`;
    throw new HeroError('unsupported', text);
  }
  const base = await commitOf(repository);
  if (!base) {
    const text = `\`${repoPath}\` has no commits for a worktree to start from. Commit something, or ${WITHOUT}.`;
    throw new HeroError('unsupported', text);
  }
  if (await commitOf(repository, 'refs/heads/hero')) {
    const text = `A branch named \`hero\` rules out branches named \`hero/…\`. Rename it, or ${WITHOUT}.`;
    throw new HeroError('unsupported', text);
  }
  return { commonDir: repository.commonDir, base };
}

/**
 * Makes the worktree `tree`, clearing away what an earlier attempt left. Gives its own git folder, and the submodules
 * and LFS files that the repo has no content for. Never call it once a session has worked there.
 */
export async function createWorktree(
  tree: string,
  branch: string,
  worktree: Worktree,
): Promise<{ gitDir: string; missing: string[] }> {
  await inTurn(() => addEmpty(tree, branch, worktree));
  const repository = await requireRepository(tree, 'Start a new session.');
  const omit = worktree.fromFork && (await agentSettingsOf(tree));
  const missing = await fillCheckout(repository, worktree.base, { dir: `${tree}.shadow`, omit });
  return { gitDir: repository.gitDir, missing };
}

async function addEmpty(tree: string, branch: string, { commonDir, base }: Worktree): Promise<void> {
  const ref = `refs/heads/${branch}`;
  assertRefIsPlain(commonDir, ref);
  await rm(tree, { recursive: true, force: true });
  await unregister(commonDir, tree);
  await rm(join(commonDir, `${ref}.lock`), { force: true });
  await mkdir(dirname(tree), { recursive: true, mode: 0o700 });

  const tip = await commitOf({ gitDir: commonDir }, ref);
  if (tip && tip !== base)
    throw new HeroError('wrong_state', `The branch \`${branch}\` has commits already. Rename it.`);
  await changeRepo(commonDir, ['worktree', 'add', '--quiet', '--no-checkout', '-B', branch, tree, base]);
}

/** Has the repo forget the worktree at `tree`, and no other: `git worktree prune` would take any that is missing. */
async function unregister(commonDir: string, tree: string): Promise<void> {
  const folder = join(commonDir, 'worktrees');
  for (const name of await readdir(folder).catch(() => [])) {
    const pointer = await readExactly(join(folder, name, 'gitdir'), 4096).catch(() => '');
    if (resolve(folder, name, pointer.toString().trim()) === join(tree, '.git'))
      await rm(join(folder, name), { recursive: true, force: true });
  }
}

/**
 * Removes a worktree and its branch, unless work would be lost: then it removes nothing, and returns the reason
 * as a clause. Ignored files do not count as work. Safe to repeat.
 */
export async function removeWorktree(
  tree: string,
  branch: string,
  worktree: Worktree,
): Promise<string | undefined> {
  // Without a git folder it was never finished, and no session has worked in it.
  const reason = existsSync(tree) && worktree.gitDir && (await workIn(tree, branch, worktree));
  if (reason) return reason;
  await removeFiles(tree, branch, worktree);
  if (!(await hasOwnCommits(worktree, [branch]))) await deleteBranch(worktree.commonDir, branch);
  return undefined;
}

/** Removes them whatever they hold. False if the branch stays, because it is checked out elsewhere. Safe to repeat. */
export async function discardWorktree(tree: string, branch: string, worktree: Worktree): Promise<boolean> {
  await removeFiles(tree, branch, worktree);
  return deleteBranch(worktree.commonDir, branch);
}

async function removeFiles(tree: string, branch: string, { commonDir }: Worktree): Promise<void> {
  const leaving = `${tree}.removed`;
  assertRefIsPlain(commonDir, `refs/heads/${branch}`);
  // In one step, since a tree that is half removed would look like uncommitted work.
  if (existsSync(tree)) await rename(tree, leaving);
  await rm(leaving, { recursive: true, force: true });
  await unregister(commonDir, tree);
}

async function deleteBranch(commonDir: string, branch: string): Promise<boolean> {
  const ref = `refs/heads/${branch}`;
  const tip = await commitOf({ gitDir: commonDir }, ref);
  if (!tip) return true;
  const checkouts = await askGitDir(commonDir, ['worktree', 'list', '--porcelain']);
  if (checkouts.split('\n').includes(`branch ${ref}`)) return false;
  await changeRepo(commonDir, ['update-ref', '--no-deref', '-d', ref, tip]);
  return true;
}

async function workIn(tree: string, branch: string, worktree: Worktree): Promise<string | undefined> {
  const { gitDir, commonDir, fromFork } = worktree;
  const repository = await findRepository(tree);
  if (
    !repository ||
    repository.gitDir !== gitDir ||
    repository.commonDir !== commonDir ||
    repository.top !== tree
  )
    return 'it is no longer linked to its repo';
  if (existsSync(join(gitDir, 'locked'))) return 'it is locked';

  const current = await branchOf(repository);
  if (!current) return 'its head is detached';
  const head = await commitOf(repository);
  const omitted = fromFork && (await agentSettingsOf(tree));
  const inFiles = head ? await workInFiles(`${tree}.shadow`, repository, head, omitted) : UNCOMMITTED;
  if (inFiles) return inFiles;
  return (await hasOwnCommits(worktree, [branch, current]))
    ? 'it has commits that are on no other branch'
    : undefined;
}

function workInFiles(
  dir: string,
  repository: Repository,
  head: string,
  omitted?: (path: string) => boolean,
): Promise<string | undefined> {
  const { top, gitDir } = repository;
  return inShadow(dir, repository, async (shadow) => {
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
    const submodules = await submodulesIn(shadow);
    for (const path of await shadow.changedPaths(top, WHOLE_TREE_TIMEOUT_MS)) {
      const isLeftOut = omitted?.(path) && !(await lstat(join(top, path)).catch(() => undefined))?.isFile();
      if (!isLeftOut && !(await isFilledPointer(shadow, path))) return UNCOMMITTED;
    }

    for (const [path, pinned] of submodules) {
      if ((await readdir(join(top, path)).catch(() => [])).length === 0) continue;
      // One that Hero has filled has no refs, and so no commits of its own.
      const inner = await findRepository(join(top, path));
      const isAsFilled =
        inner?.top === join(top, path) &&
        isWithin(inner.gitDir, join(gitDir, 'modules')) &&
        (await commitOf(inner)) === pinned &&
        !(await askGitDir(inner.gitDir, ['for-each-ref', '--count=1'])) &&
        !(await workInFiles(join(dir, 'inner'), inner, pinned, omitted));
      if (!isAsFilled) return `its submodule \`${path}\` may hold work`;
    }
    return undefined;
  });
}

/** Whether this is an LFS file with the content that the index points to. */
async function isFilledPointer(shadow: ShadowRepo, path: string): Promise<boolean> {
  const stored = await shadow
    .git(['cat-file', 'blob', `:0:${path}`], { cutAt: 2 * MOST_POINTER_BYTES })
    .catch(() => undefined);
  const [id, file] = [stored && objectIdIn(stored), join(shadow.repository.top, path)];
  return Boolean(id && (await lstat(file).catch(() => undefined))?.isFile() && (await idOfFile(file)) === id);
}

/** A fork's commits are on none of the repo's branches, and are not the session's. */
async function hasOwnCommits({ commonDir, base, fromFork }: Worktree, branches: string[]): Promise<boolean> {
  return (await ownCommits(commonDir, branches, fromFork && `^${base}`)).total > 0;
}

/** The commits of these branches that no other has, local or remote. `also` is one more end of the range. */
export async function ownCommits(commonDir: string, branches: string[], also?: string): Promise<Commits> {
  const own = [...branches.map((branch) => `refs/heads/${branch}`), ...(also ? [also] : [])];
  const others = [...branches.map((branch) => `--exclude=${branch}`), '--branches', '--remotes'];
  const list = (...flags: string[]) =>
    askGitDir(commonDir, ['rev-list', ...flags, '--ignore-missing', ...own, '--not', ...others, '--']);
  const total = Number(await list('--count'));
  const lines = total > 0 ? await list('--pretty=oneline', '--max-count=20') : '';
  return {
    total,
    newest: [...lines.matchAll(/^(\w+) ?(.*)$/gm)].map(([, id = '', subject = '']) => ({
      id,
      subject,
      body: '',
    })),
  };
}
