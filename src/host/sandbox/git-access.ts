// What git must write to work in a workspace, and what would make it run a command for whoever uses it next.

import { existsSync } from 'node:fs';
import { lstat, readdir, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { realPathSoFar } from '../../config/paths.js';
import { configHomeOf, homeOf } from '../../config/user-folders.js';
import { isWithin } from '../../domain/folders.js';
import { runGit } from '../git/git.js';
import type { PathRules } from './path-rules.js';

/** The files that tell git where a linked worktree's settings are. */
const WORKTREE_SETTINGS = ['commondir', 'gitdir'];

/** One checkout's own settings. It counts once a sparse checkout, or the like, has switched that on. */
export const OWN_CONFIG = 'config.worktree';

/**
 * The main checkout's own state, which a linked worktree leaves alone. Only names that last are here: where one
 * has gone, a sandbox would put an empty file, and git would take that for a merge or a lock.
 */
export const CHECKOUT_STATE = ['HEAD', 'index'];

export interface GitAccess extends Omit<PathRules, 'hidden'> {
  /** The main git folders whose top the session may write in. */
  folders: string[];
  /** The way from the checkout's top to the workspace. */
  prefix?: string;
  /** Why git's folder stays read-only, and what to do. */
  problem?: string;
}

/** With `isStranger`, a linked worktree gets only what a commit needs of the main git folder. */
export async function gitAccess(
  cwd: string,
  env: Record<string, string>,
  isStranger = false,
): Promise<GitAccess> {
  const [layout, hooksFolder] = await Promise.all([layoutOf(cwd, env), hooksFolderOf(cwd, env)]);
  const hooks = hooksFolder ? [hooksFolder] : [];
  if (!layout) {
    // A session can keep git from understanding its repo, and mend that after the launch.
    const access = await protectionOf(cwd);
    const named = await askGit(
      ['config', '--file', '.git/config', '--type=path', 'core.hooksPath'],
      cwd,
      env,
    );
    return {
      ...access,
      frozen: [...access.frozen, ...(named && named !== '.' ? [resolve(cwd, named)] : [])],
    };
  }

  const { top, gitDir, commonDir } = layout;
  const dotGit = join(top, '.git');
  const pointer = gitDir === dotGit ? [] : [dotGit];
  if (!isWithin(commonDir, cwd) && !(await belongsTo(top, gitDir, env))) {
    const problem = `Git's folder \`${gitDir}\` stays read-only, because it does not name this workspace as its own. If it is, run \`git config core.worktree "${top}"\` there on Hero's machine, then \`!stop\` and \`!resume\`.`;
    return { readable: [], writable: [], frozen: [...pointer, ...hooks], folders: [], problem };
  }

  const access = { readable: [commonDir], folders: [commonDir], prefix: relative(top, cwd) };
  const frozen = [...pointer, ...hooks, ...(await settingsIn(commonDir)), join(commonDir, OWN_CONFIG)];
  if (gitDir === commonDir) return { ...access, writable: [gitDir], frozen };

  frozen.push(
    ...existing(commonDir, [...CHECKOUT_STATE, 'info']),
    ...existing(gitDir, WORKTREE_SETTINGS),
    join(gitDir, OWN_CONFIG),
    ...(await submoduleSettings(gitDir)),
  );
  // To delete any ref, even `CHERRY_PICK_HEAD`, git makes `packed-refs.lock` at the top of the main folder.
  const shared = isStranger
    ? existing(commonDir, ['objects', 'refs', 'logs', 'reftable', 'lfs'])
    : [commonDir];
  return { ...access, writable: [...shared, gitDir], frozen };
}

/** For a folder that may be a checkout, without asking git. */
export async function protectionOf(folder: string): Promise<GitAccess> {
  const dotGit = join(folder, '.git');
  const found = await lstat(dotGit).catch(() => undefined);
  if (!found?.isDirectory())
    return { readable: [], writable: [], frozen: found ? [dotGit] : [], folders: [] };
  return {
    readable: [],
    writable: [dotGit],
    frozen: [...(await settingsIn(dotGit)), join(dotGit, OWN_CONFIG)],
    folders: [dotGit],
  };
}

type Layout = Record<'top' | 'gitDir' | 'commonDir', string>;

async function layoutOf(cwd: string, env: Record<string, string>): Promise<Layout | undefined> {
  const asked = ['rev-parse', '--show-toplevel', '--absolute-git-dir', '--git-common-dir'];
  const [top, gitDir, common] = (await askGit(asked, cwd, env))?.split('\n') ?? [];
  if (!top || !gitDir || !common || top !== nearestCheckout(cwd)) return undefined;
  // A repo of dotfiles encloses every folder in the home that has no repo of its own.
  if (top !== cwd && isWithin(realPathSoFar(homeOf(env)), top)) return undefined;
  // A session can plant a `commondir` file in any git folder that it may write in.
  const commonDir = realPathSoFar(resolve(cwd, common));
  const isLinked = dirname(gitDir) === join(commonDir, 'worktrees');
  return { top, gitDir, commonDir: isLinked ? commonDir : gitDir };
}

/** Git itself passes over a repo that is broken, and would go on to one that encloses it. */
function nearestCheckout(folder: string): string {
  return folder === '/' || existsSync(join(folder, '.git')) ? folder : nearestCheckout(dirname(folder));
}

/** A session may have written a `.git` file or link, so it counts only if the folder that it names points back. */
async function belongsTo(top: string, gitDir: string, env: Record<string, string>): Promise<boolean> {
  if (gitDir === join(top, '.git')) return true;
  const isLinked = basename(dirname(gitDir)) === 'worktrees';
  const named = isLinked
    ? await readFile(join(gitDir, 'gitdir'), 'utf8').then(dirname, () => undefined)
    : await askGit(['config', '--file', join(gitDir, 'config'), 'core.worktree'], gitDir, env);
  return named !== undefined && (await realpath(resolve(gitDir, named)).catch(() => '')) === top;
}

/** Tools such as Husky point git's hooks into the workspace. */
export async function hooksFolderOf(cwd: string, env: Record<string, string>): Promise<string | undefined> {
  const values = await askGit(['config', '--type=path', '--get-all', 'core.hooksPath'], cwd, env);
  // `runGit` itself sets it to that.
  const named = values?.split('\n').findLast((value) => value !== '/dev/null');
  if (!named) return undefined;
  const path = resolve((await askGit(['rev-parse', '--show-toplevel'], cwd, env)) ?? cwd, named);
  return path === cwd ? undefined : path;
}

/** The user's own list of files that git ignores everywhere. */
export async function globalExcludesFile(env: Record<string, string>): Promise<string> {
  const named = await askGit(['config', '--type=path', 'core.excludesFile'], '/', env);
  return named ? resolve('/', named) : join(configHomeOf(env), 'git', 'ignore');
}

async function settingsIn(gitDir: string): Promise<string[]> {
  return [
    join(gitDir, 'hooks'),
    ...existing(gitDir, ['config', 'worktrees', OWN_CONFIG]),
    ...(await submoduleSettings(gitDir)),
  ];
}

/** A submodule's name may have slashes, so not every folder under `modules` is a repository. */
async function submoduleSettings(gitDir: string, name = 'modules'): Promise<string[]> {
  const entries = await readdir(join(gitDir, name), { withFileTypes: true }).catch(() => []);
  const lists = entries
    .filter((entry) => entry.isDirectory())
    .map((entry) => join(name, entry.name))
    .map((inner) =>
      existsSync(join(gitDir, inner, 'HEAD'))
        ? settingsIn(join(gitDir, inner))
        : submoduleSettings(gitDir, inner),
    );
  return (await Promise.all(lists)).flat();
}

/** With the session's environment, and so with the settings that its git will have. Nothing if git fails. */
function askGit(args: string[], cwd: string, env: Record<string, string>): Promise<string | undefined> {
  return runGit(args, { cwd, env }).then(
    (output) => output.toString().replace(/\n$/, ''),
    () => undefined,
  );
}

function existing(folder: string, names: string[]): string[] {
  return names.map((name) => join(folder, name)).filter(existsSync);
}
