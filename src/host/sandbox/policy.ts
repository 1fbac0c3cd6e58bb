import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import which from 'which';
import { INSTALLATION } from '../../config/installation.js';
import { realPathSoFar, workFolders } from '../../config/paths.js';
import type { Limits, RepoSettings, Settings } from '../../config/settings.js';
import { claudeFolderOf, codexFolderOf, homeOf } from '../../config/user-folders.js';
import { isWithin } from '../../domain/folders.js';
import type { Session, SessionId } from '../../domain/session.js';
import { type GitAccess, gitAccess, protectionOf } from './git-access.js';
import type { PathRules } from './path-rules.js';
import { credentialStores } from './private-paths.js';
import { cacheFolderOf, gitVariables, toolchainVariables } from './toolchains.js';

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

/** Someone may create these in Hero's state folder after it was listed. */
const LATE_NAMES = ['.env', 'hero.toml'];

const MB = 1024 * 1024;

/** What a confined session may reach. Each runtime puts this into its own sandbox's terms. */
export interface SandboxPolicy extends PathRules {
  /** The agents' own folders, for sandboxes in which no agent has to work. */
  agentFolders: string[];
  domains: string[];
  folders: ReturnType<typeof workFolders>;
  /** Where package managers keep their downloads. */
  cache: string;
  git: Pick<GitAccess, 'folders' | 'prefix' | 'problem'>;
  /** Variables that fit git and the package managers to the sandbox. */
  env: Record<string, string>;
  /** The provider's credentials, which an agent needs and its tools must not see. */
  secretNames: string[];
  /** The words to put before a command, so that it runs within the memory and CPU limits. */
  limiter: string[];
}

interface PolicySource {
  settings: Pick<Settings, 'paths' | 'files' | 'limits' | 'repos'>;
  session: Pick<Session, 'id' | 'cwd' | 'profile' | 'worktree'>;
  /** For a worker: the sessions above it, whose attached files it may be asked to read. */
  ancestors?: SessionId[];
  repo: Pick<RepoSettings, 'path' | 'allowedDomains' | 'readable' | 'writable'>;
  env: Record<string, string>;
  providerEnv?: RegExp;
  /** Further variables and files through which agents reach their models. */
  withheld?: { names: string[]; files: string[] };
}

/** Reads the disk and changes nothing. The `host` profile has no policy. */
export async function sandboxPolicyOf(source: PolicySource): Promise<SandboxPolicy | undefined> {
  const { settings, session, ancestors = [], repo, env, providerEnv, withheld } = source;
  if (session.profile === 'host') return undefined;

  const { paths, files } = settings;
  const { cwd } = session;
  const folders = workFolders(paths, session.id);
  const { scratch } = folders;
  const agentFolders = [claudeFolderOf(env), codexFolderOf(env)];
  const handedDown = ancestors.map((id) => workFolders(paths, id).attachments).filter(existsSync);
  const heroFiles = realPaths([...files.env, ...files.toml]);
  const herosOwn = realPaths([paths.home, dirname(paths.controlSocket), ...heroFiles]);
  const added = (list: string[]) =>
    realPaths(list).filter((path) => existsSync(path) && !herosOwn.some((own) => isWithin(path, own)));
  const opened = added([...repo.readable, ...repo.writable]);
  const others = (await checkoutsIn(added(repo.writable), settings.repos)).filter((path) => path !== cwd);
  const [git, ...otherGits] = await Promise.all([
    gitAccess(cwd, env, session.worktree?.fromFork),
    ...others.map(protectionOf),
  ]);
  const gits = [git, ...otherGits];

  const isReadOnly = session.profile === 'read-only';
  // What a fork's code leaves in a cache must not reach the repo's other sessions.
  const sharesCache = !isReadOnly && !session.worktree?.fromFork;
  const cache = sharesCache ? cacheFolderOf(paths, repo.path) : join(scratch, 'cache');
  const writable = isReadOnly
    ? [scratch]
    : [
        cwd,
        scratch,
        ...(sharesCache ? [cache] : []),
        ...added(repo.writable),
        ...gits.flatMap((git) => git.writable),
      ];
  const inWritable = (path: string) => writable.some((folder) => isWithin(path, folder));
  const frozen = realPaths([
    ...heroFiles,
    ...gits.flatMap((git) => git.frozen),
    ...AGENT_SETTINGS.map((name) => join(cwd, name)),
    ...[
      ...[cwd, ...others].flatMap((path) => [...AGENT_SETTINGS, '.mcp.json'].map((name) => join(path, name))),
      ...HOME_SETTINGS.map((name) => join(homeOf(env), name)),
      ...agentFolders,
      ...INSTALLATION,
    ].filter(existsSync),
  ]);

  return {
    hidden: outermost(
      [
        ...new Set([
          ...herosOwn,
          ...realPaths(credentialStores(env)).filter((path) => !opened.includes(path)),
          ...realPaths(withheld?.files ?? []).filter((path) => !opened.includes(path)),
        ]),
      ],
      cwd,
    ),
    readable: [
      cwd,
      folders.support,
      folders.attachments,
      ...handedDown,
      ...opened,
      ...gits.flatMap((git) => git.readable),
    ],
    writable,
    frozen: frozen.filter(inWritable),
    agentFolders: realPaths(agentFolders),
    domains: repo.allowedDomains,
    folders,
    cache,
    git: isReadOnly ? { folders: [] } : { ...git, folders: gits.flatMap(({ folders }) => folders) },
    env: {
      TMPDIR: scratch,
      // zsh writes here-documents to files with this prefix, which is in /tmp whatever TMPDIR says.
      TMPPREFIX: join(scratch, 'zsh'),
      // pnpm 12 keeps its locks in the runtime folder, and else in /tmp.
      XDG_RUNTIME_DIR: scratch,
      ...gitVariables(),
      ...toolchainVariables(cache, folders.support),
    },
    secretNames: Object.keys(env)
      .filter((name) => providerEnv?.test(name) && /KEY|TOKEN$|SECRET|PASS|HEADERS/.test(name))
      .concat(withheld?.names ?? [])
      .filter((name, at, names) => names.indexOf(name) === at),
    limiter: await limiterOf(settings.limits, env),
  };
}

/** The repos that Hero can know of in these folders: each itself, its subfolders, and those that are listed. */
async function checkoutsIn(folders: string[], repos: Pick<RepoSettings, 'path'>[]): Promise<string[]> {
  const lists = folders.map(async (folder) => [
    folder,
    ...(await readdir(folder).catch(() => [])).map((name) => join(folder, name)),
    ...repos.map(({ path }) => path).filter((path) => isWithin(path, folder)),
  ]);
  const found = realPaths((await Promise.all(lists)).flat().filter((path) => existsSync(join(path, '.git'))));
  // A session may have put a link there.
  return found.filter((path) => folders.some((folder) => isWithin(path, folder)));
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
