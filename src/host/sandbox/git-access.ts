import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { lstat, readdir, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { configHomeOf } from '../../config/user-folders.js';

export interface GitAccess {
  readable: string[];
  writable: string[];
  frozen: string[];
}

/** The files that tell git where a linked worktree's settings are, or hold some. */
const WORKTREE_SETTINGS = ['commondir', 'gitdir', 'config.worktree'];

/** What a commit in `cwd` must reach beyond it, and what would make git run a command for whoever uses it next. */
export async function gitAccess(cwd: string, env: Record<string, string>): Promise<GitAccess> {
  const dotGit = join(cwd, '.git');
  const found = await lstat(dotGit).catch(() => undefined);
  if (!found) return { readable: [], writable: [], frozen: [] };

  const hooks = await chosenHooks(cwd, env);
  if (found.isDirectory())
    return { readable: [], writable: [dotGit], frozen: [...hooks, ...(await settingsIn(dotGit))] };

  const own = await linkedFolder(dotGit);
  if (!own) return { readable: [], writable: [], frozen: [dotGit, ...hooks] };

  const common = dirname(dirname(own));
  return {
    readable: [common],
    writable: [own, ...existing(common, ['objects', 'refs', 'logs', 'reftable', 'lfs'])],
    frozen: [dotGit, ...hooks, ...existing(own, WORKTREE_SETTINGS)],
  };
}

async function settingsIn(gitDir: string): Promise<string[]> {
  const inside = async (name: string) =>
    (await readdir(join(gitDir, name), { withFileTypes: true }).catch(() => []))
      .filter((entry) => entry.isDirectory())
      .map((entry) => join(gitDir, name, entry.name));

  // A submodule's name may have slashes, so not every folder under `modules` is a repository.
  const modulesIn = async (name: string): Promise<string[]> => {
    const lists = (await inside(name)).map((folder) =>
      existsSync(join(folder, 'HEAD')) ? settingsIn(folder) : modulesIn(join(name, basename(folder))),
    );
    return (await Promise.all(lists)).flat();
  };

  return [
    join(gitDir, 'hooks'),
    ...existing(gitDir, ['config', 'worktrees', ...WORKTREE_SETTINGS]),
    ...(await modulesIn('modules')),
  ];
}

/** A session may have written the `.git` file, so it counts only if the repository that it names points back. */
async function linkedFolder(dotGit: string): Promise<string | undefined> {
  const follow = async (file: string) =>
    realpath(resolve(dirname(file), (await readFile(file, 'utf8')).replace(/^gitdir:/, '').trim()));
  try {
    const own = await follow(dotGit);
    const isForeign = !own.startsWith(`${dirname(dotGit)}/`) && basename(dirname(own)) === 'worktrees';
    return isForeign && (await follow(join(own, 'gitdir'))) === dotGit ? own : undefined;
  } catch {
    return undefined;
  }
}

/** `core.hooksPath`, which tools such as Husky point into the workspace. */
async function chosenHooks(cwd: string, env: Record<string, string>): Promise<string[]> {
  const folder = await pathSetting('core.hooksPath', cwd, env);
  return folder && folder !== cwd ? [folder] : [];
}

function pathSetting(key: string, cwd: string, env: Record<string, string>): Promise<string | undefined> {
  return promisify(execFile)('git', ['config', '--type=path', key], { cwd, env, timeout: 10_000 }).then(
    ({ stdout }) => resolve(cwd, stdout.trim()),
    () => undefined,
  );
}

function existing(folder: string, names: string[]): string[] {
  return names.map((name) => join(folder, name)).filter(existsSync);
}

/** The user's own list of files that git ignores everywhere. */
export async function globalExcludesFile(env: Record<string, string>): Promise<string> {
  const usual = join(configHomeOf(env), 'git', 'ignore');
  return (await pathSetting('core.excludesFile', '/', env)) ?? usual;
}
