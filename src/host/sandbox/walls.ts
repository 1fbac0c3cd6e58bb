import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { INSTALLATION } from '../../config/installation.js';
import { realPathSoFar, workFolders } from '../../config/paths.js';
import type { RepoSettings, Settings } from '../../config/settings.js';
import { claudeFolderOf, codexFolderOf, homeOf } from '../../config/user-folders.js';
import { isWithin } from '../../domain/folders.js';
import type { Session, SessionId } from '../../domain/session.js';
import { credentialStores } from './credential-stores.js';
import { gitAccess } from './git-access.js';
import { limiterOf } from './process-limits.js';
import type { PathRules } from './reach.js';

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

export interface PolicySource {
  settings: Pick<Settings, 'paths' | 'files' | 'limits'>;
  session: Pick<Session, 'id' | 'cwd' | 'profile'>;
  /** For a worker: the sessions above it, whose attached files it may be asked to read. */
  ancestors?: SessionId[];
  repo: Pick<RepoSettings, 'allowedDomains'>;
  env: Record<string, string>;
  providerEnv?: RegExp;
}

/** Reads the disk and changes nothing. The `host` profile has no walls. */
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
    readable: [cwd, folders.shelf, folders.attachments, ...handedDown, ...git.readable],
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
