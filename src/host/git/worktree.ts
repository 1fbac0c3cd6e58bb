import { existsSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { realPathSoFar } from '../../config/paths.js';
import { HeroError } from '../../domain/errors.js';
import type { SessionId, Worktree } from '../../domain/session.js';
import { askRepo, entriesOf } from './git.js';
import { readExactly } from './read-exactly.js';
import { commitOf, type Repository, requireRepository } from './repository.js';
import { ShadowRepo } from './shadow-repo.js';

export const WHOLE_TREE_TIMEOUT_MS = 300_000;

const WITHOUT = 'start without `--worktree` and `worktree = true`';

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
  assertNoLinks(commonDir, ref);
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

/** A session can write in the git folder, and must not lead the daemon's writes out of it. */
export function assertNoLinks(commonDir: string, ref: string): void {
  for (const path of ['worktrees', 'packed-refs', ref, `logs/${ref}`].map((name) => join(commonDir, name))) {
    if (realPathSoFar(path) !== path)
      throw new HeroError('unsupported', `\`${path}\` leads through a link. Make it a plain file or folder.`);
  }
  if (!existsSync(commonDir)) throw new HeroError('not_found', `The repo \`${commonDir}\` is gone.`);
}

/** For commands that move refs. Newer gits also take hooks from settings, which `core.hooksPath` does not stop. */
export async function changeRepo(commonDir: string, args: string[]): Promise<void> {
  const options = { cwd: commonDir, env: { GIT_DIR: commonDir } };
  const query = ['config', '-z', '--name-only', '--get-regexp', String.raw`^hook\..+\.command$`];
  const hooks = entriesOf(await askRepo(query, options).catch(() => ''));
  const config = Object.fromEntries(hooks.map((key) => [key.replace(/command$/, 'enabled'), 'false']));
  await askRepo(args, { ...options, config });
}

/** Runs `work` with a shadow of the worktree, which lies beside it and out of the session's reach. */
export async function inShadow<Result>(
  repository: Repository,
  work: (shadow: ShadowRepo) => Promise<Result>,
): Promise<Result> {
  const shadow = new ShadowRepo(`${repository.top}.shadow`, repository);
  await shadow.create();
  return work(shadow).finally(() => shadow.remove());
}
