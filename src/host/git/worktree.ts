import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { HeroError } from '../../domain/errors.js';
import type { SessionId, Worktree } from '../../domain/session.js';
import { readExactly } from '../files/untrusted-file.js';
import { askGitDir, commitOf, entriesOf, findRepository, type Repository, requireRepository } from './git.js';
import { assertRefIsPlain, changeRepo } from './refs.js';
import { ShadowRepo } from './shadow-repo.js';

const WHOLE_TREE_TIMEOUT_MS = 300_000;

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
 * Makes the worktree `tree`, clearing away what an earlier attempt left, and returns its own git folder.
 * Never call it once a session has worked there.
 */
export async function createWorktree(tree: string, branch: string, worktree: Worktree): Promise<string> {
  await inTurn(() => addEmpty(tree, branch, worktree));

  const repository = await requireRepository(tree, 'Start a new session.');
  const env = { GIT_INDEX_FILE: join(repository.gitDir, 'index') };
  await inShadow(repository, (shadow) =>
    shadow.git(['read-tree', '--reset', '-u', worktree.base], { env, timeoutMs: WHOLE_TREE_TIMEOUT_MS }),
  );
  return repository.gitDir;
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
export async function unregister(commonDir: string, tree: string): Promise<void> {
  const folder = join(commonDir, 'worktrees');
  for (const name of await readdir(folder).catch(() => [])) {
    const pointer = await readExactly(join(folder, name, 'gitdir'), 4096).catch(() => '');
    if (resolve(folder, name, pointer.toString().trim()) === join(tree, '.git'))
      await rm(join(folder, name), { recursive: true, force: true });
  }
}

/** Runs `work` with a shadow of the worktree, which lies beside it and out of the session's reach. */
async function inShadow<Result>(
  repository: Repository,
  work: (shadow: ShadowRepo) => Promise<Result>,
): Promise<Result> {
  const shadow = new ShadowRepo(`${repository.top}.shadow`, repository);
  await shadow.create();
  return work(shadow).finally(() => shadow.remove());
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
  const { commonDir, gitDir } = worktree;
  const ref = `refs/heads/${branch}`;
  const leaving = `${tree}.removed`;
  assertRefIsPlain(commonDir, ref);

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
  const checkouts = await askGitDir(commonDir, ['worktree', 'list', '--porcelain']);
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

  const current = await askGitDir(gitDir, ['symbolic-ref', '--quiet', 'HEAD']).catch(() => undefined);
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
  const diff = ['diff-index', '--cached', '--name-only', '--ignore-submodules=none', head];
  const staged = await shadow.git(diff);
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
    (await askGitDir(commonDir, ['rev-list', '-1', '--ignore-missing', ...own, '--not', ...others, '--'])) !==
    ''
  );
}
