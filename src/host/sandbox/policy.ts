import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { lstat, readdir, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { INSTALLATION } from '../../config/installation.js';
import { realPathSoFar, workFolders } from '../../config/paths.js';
import type { Limits, RepoSettings, Settings } from '../../config/settings.js';
import { claudeFolderOf, codexFolderOf, configHomeOf, homeOf } from '../../config/user-folders.js';
import { isWithin } from '../../domain/folders.js';
import type { Session, SessionId } from '../../domain/session.js';
import type { PathRules } from './path-rules.js';
import { credentialStores } from './private-paths.js';

/** Project folders from which an agent takes settings and hooks when it starts. */
export const AGENT_SETTINGS = ['.claude', '.codex'];

/** In a home folder that is also a workspace, these run code outside the sandbox. */
const HOME_SETTINGS = [
  '.gitconfig',
  '.config/git',
  '.profile',
  '.bash_profile',
  '.bashrc',
  '.zshenv',
  '.zshrc',
];

/** The files that tell git where a linked worktree's settings are, or hold some. */
const WORKTREE_SETTINGS = ['commondir', 'gitdir', 'config.worktree'];

/** Someone may create these in Hero's state folder after it was listed. */
const LATE_NAMES = ['.env', 'hero.toml'];

const MB = 1024 * 1024;

/** What a confined session may reach. Each runtime puts this into its own sandbox's terms. */
export interface SandboxPolicy extends PathRules {
  /** The agents' own folders, for sandboxes in which no agent has to work. */
  agentFolders: string[];
  domains: string[];
  folders: ReturnType<typeof workFolders>;
  /** Variables that send temporary files and caches to the scratch folder. */
  env: Record<string, string>;
  /** The provider's credentials, which an agent needs and its tools must not see. */
  secretNames: string[];
  /** The words to put before a command, so that it runs within the memory and CPU limits. */
  limiter: string[];
}

interface PolicySource {
  settings: Pick<Settings, 'paths' | 'files' | 'limits'>;
  session: Pick<Session, 'id' | 'cwd' | 'profile'>;
  /** For a worker: the sessions above it, whose attached files it may be asked to read. */
  ancestors?: SessionId[];
  repo: Pick<RepoSettings, 'allowedDomains'>;
  env: Record<string, string>;
  providerEnv?: RegExp;
}

/** Reads the disk and changes nothing. The `host` profile has no policy. */
export async function sandboxPolicyOf(source: PolicySource): Promise<SandboxPolicy | undefined> {
  const { settings, session, ancestors = [], repo, env, providerEnv } = source;
  if (session.profile === 'host') return undefined;

  const { paths, files } = settings;
  const { cwd } = session;
  const folders = workFolders(paths, session.id);
  const { scratch } = folders;
  const agentFolders = [claudeFolderOf(env), codexFolderOf(env)];
  const handedDown = ancestors.map((id) => workFolders(paths, id).attachments).filter(existsSync);
  const git = await gitAccess(cwd, env);

  const writable = session.profile === 'read-only' ? [scratch] : [cwd, scratch, ...git.writable];
  const inWritable = (path: string) => writable.some((folder) => isWithin(path, folder));
  const heroFiles = realPaths([...files.env, ...files.toml]);
  const frozen = realPaths([
    ...heroFiles,
    ...git.frozen,
    ...AGENT_SETTINGS.map((name) => join(cwd, name)),
    ...[
      join(cwd, '.mcp.json'),
      ...HOME_SETTINGS.map((name) => join(homeOf(env), name)),
      ...agentFolders,
      ...INSTALLATION,
    ].filter(existsSync),
  ]);

  return {
    hidden: outermost(
      realPaths([paths.home, dirname(paths.controlSocket), ...heroFiles, ...credentialStores(env)]),
      cwd,
    ),
    readable: [cwd, folders.support, folders.attachments, ...handedDown, ...git.readable],
    writable,
    frozen: frozen.filter(inWritable),
    agentFolders: realPaths(agentFolders),
    domains: repo.allowedDomains,
    folders,
    env: {
      TMPDIR: scratch,
      XDG_CACHE_HOME: join(scratch, 'cache'),
      npm_config_cache: join(scratch, 'cache', 'npm'),
      npm_config_update_notifier: 'false',
    },
    secretNames: Object.keys(env).filter(
      (name) => providerEnv?.test(name) && /KEY|TOKEN$|SECRET|PASS|HEADERS/.test(name),
    ),
    limiter: await limiterOf(settings.limits, env),
  };
}

function realPaths(paths: string[]): string[] {
  return [...new Set(paths.map(realPathSoFar))];
}

/** Leaves out what a hidden folder covers already. The workspace may be an opening in such a folder. */
function outermost(paths: string[], workspace: string): string[] {
  return paths.filter(
    (path) => isWithin(path, workspace) || !paths.some((other) => other !== path && isWithin(path, other)),
  );
}

/** The limits hold for each process, and children inherit them. macOS has no `prlimit`, and gets none. */
async function limiterOf(limits: Limits, env: Record<string, string>): Promise<string[]> {
  const prlimit = await which('prlimit', { path: env.PATH, nothrow: true });
  if (!prlimit) return [];

  const words = [prlimit];
  // Not `--as`: JavaScript engines reserve far more address space than they use.
  if (limits.memoryMb > 0) words.push(`--data=${limits.memoryMb * MB}`);
  // The soft limit's signal makes a shell say why the process ended. The hard one kills what ignores it.
  if (limits.cpuSeconds > 0) words.push(`--cpu=${limits.cpuSeconds}:${limits.cpuSeconds + 5}`);
  return words.length > 1 ? [...words, '--'] : [];
}

/** `hidden`, with each folder that holds one of `openings` replaced by what stands beside the way to it. */
export async function hiddenAround(hidden: string[], openings: string[]): Promise<string[]> {
  const hasOpening = (folder: string) => openings.some((opening) => isWithin(opening, folder));
  const lists = hidden.map(async (path) => {
    if (!hasOpening(path)) return [path];
    const names = new Set([...(await readdir(path)), ...LATE_NAMES]);
    return [...names].map((name) => join(path, name)).filter((entry) => !hasOpening(entry));
  });
  return (await Promise.all(lists)).flat();
}

/** What a commit in `cwd` must reach beyond it, and what would make git run a command for whoever uses it next. */
export async function gitAccess(
  cwd: string,
  env: Record<string, string>,
): Promise<Omit<PathRules, 'hidden'>> {
  const dotGit = join(cwd, '.git');
  const found = await lstat(dotGit).catch(() => undefined);
  if (!found) return { readable: [], writable: [], frozen: [] };

  const hooks = [(await hooksFolderOf(cwd, env)) ?? []].flat();
  if (found.isDirectory())
    return { readable: [], writable: [dotGit], frozen: [...hooks, ...(await settingsIn(dotGit))] };

  const own = await linkedFolder(dotGit);
  if (!own) return { readable: [], writable: [], frozen: [dotGit, ...hooks] };

  const common = dirname(dirname(own));
  return {
    readable: [common],
    writable: [own, ...existing(common, ['objects', 'refs', 'logs', 'reftable', 'lfs'])],
    frozen: [dotGit, ...hooks, ...existing(own, WORKTREE_SETTINGS), ...(await submoduleSettings(own))],
  };
}

/** Tools such as Husky point git's hooks into the workspace. */
export async function hooksFolderOf(cwd: string, env: Record<string, string>): Promise<string | undefined> {
  const path = await pathSetting('core.hooksPath', cwd, env);
  return path === cwd ? undefined : path;
}

async function settingsIn(gitDir: string): Promise<string[]> {
  return [
    join(gitDir, 'hooks'),
    ...existing(gitDir, ['config', 'worktrees', ...WORKTREE_SETTINGS]),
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
