// Which of git's settings count when the daemon reaches a remote, or makes a commit.

import { join, resolve } from 'node:path';
import { realPathSoFar } from '../../config/paths.js';
import { configHomeOf, type Environment, homeOf } from '../../config/user-folders.js';
import { sha256 } from '../../domain/digest.js';
import { isWithin } from '../../domain/folders.js';
import { entriesOf, type Repository, runGit } from './git.js';

/** How git logs in, and how it finds the way to a remote. */
const LOGIN =
  /^(credential\.|http\.|url\.|core\.sshcommand$|ssh\.variant$|lfs\.(.+\.)?(url|pushurl|access)$)/;
/**
 * A session may have made the repo that a later one works in. So of a repo's own settings, only these count: none
 * names a program of its choice, or weakens the way to the server.
 */
const TAME: [key: RegExp, value: RegExp][] = [
  [/^credential\.(.+\.)?helper$/, /^(|store|cache|osxkeychain|libsecret|manager|manager-core)$/],
  [/^core\.sshcommand$/, /^ssh( -i [\w~/.@-]+| -o IdentitiesOnly=yes| -F \/dev\/null)*$/],
  [/^(credential\.(.+\.)?(username|usehttppath)|http\.(.+\.)?extraheader|url\..+|lfs\..+)$/, /^/],
];
const SCOPES = ['system', 'global', 'local'];

export type Setting = [key: string, value: string];

/** The settings in files that no sandboxed session can write: nothing that is included from the checkout. */
export interface GitSettings {
  /** The operator's own, for all repos. */
  user: Setting[];
  repo: Setting[];
}

/** A repo's remote, as it was before a session could have changed it. It holds no password. */
export interface KnownRemote {
  name: string;
  url: string;
  /** The digest of the repo's own login settings at that time. Empty if it had none. */
  login: string;
}

export async function readSettings(repository: Repository, env: Environment): Promise<GitSettings> {
  const { top, gitDir, commonDir } = repository;
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM } = env;
  const listing = await runGit(['config', '--list', '-z', '--show-scope', '--show-origin'], {
    cwd: gitDir,
    env: {
      HOME,
      XDG_CONFIG_HOME,
      GIT_CONFIG_GLOBAL,
      GIT_CONFIG_SYSTEM,
      GIT_CONFIG_NOSYSTEM,
      GIT_DIR: gitDir,
    },
  });

  // The sandbox protects these even when the home folder is the workspace.
  const frozen = [join(homeOf(env), '.gitconfig'), join(configHomeOf(env), 'git')].map(realPathSoFar);
  const settings: GitSettings = { user: [], repo: [] };
  const entries = entriesOf(listing);
  for (let at = 0; at < entries.length; at += 3) {
    const [scope = '', origin = '', entry = ''] = entries.slice(at, at + 3);
    if (!SCOPES.includes(scope)) continue;
    const file = realPathSoFar(resolve(gitDir, origin.replace(/^file:/, '')));
    const [, key = '', value = 'true'] = /^([^\n]*)(?:\n(.*))?$/s.exec(entry) ?? [];
    const isWritable = [top, commonDir].some((folder) => isWithin(file, folder));
    if (file === join(commonDir, 'config')) settings.repo.push([key, value]);
    else if (scope !== 'local' && (!isWritable || frozen.some((path) => isWithin(file, path))))
      settings.user.push([key, value]);
  }
  return settings;
}

export function settingOf({ user, repo }: GitSettings, wanted: string): string | undefined {
  return [...user, ...repo].findLast(([key]) => key === wanted)?.[1];
}

/** Neither a sandboxed session nor the daemon signs a commit, so a card warns of this. */
export function wantsSignedCommits(settings: GitSettings): boolean {
  return /^(true|yes|on|1)$/i.test(settingOf(settings, 'commit.gpgsign') ?? '');
}

function loginIn(settings: Setting[]): Setting[] {
  return settings.filter(([key]) => LOGIN.test(key));
}

/** The settings for logging in that the daemon's git gets. */
export function usableLogin({ user, repo }: GitSettings, withRepo: boolean): Setting[] {
  const isTame = ([key, value]: Setting): boolean =>
    TAME.some(([keys, values]) => keys.test(key) && values.test(value));
  return loginIn([...user, ...(withRepo ? repo.filter(isTame) : [])]);
}

export function loginDigest({ repo }: GitSettings): string {
  const login = loginIn(repo);
  return login.length > 0 ? sha256(JSON.stringify(login)) : '';
}

export function remoteNames({ repo }: GitSettings): string[] {
  return [...new Set(repo.flatMap(([key]) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? []))];
}

/** Where `git push` would send to, with any password that is part of the address. */
export function pushUrlOf({ repo }: GitSettings, name: string): string | undefined {
  const first = (wanted: string) => repo.find(([key]) => key === `remote.${name}.${wanted}`)?.[1];
  return first('pushurl') ?? first('url');
}

export function withoutPassword(url: string): string {
  return url.replace(/^(https?:\/\/)[^/]*@/i, '$1');
}

/** The named remote, else the one that git would push to. */
export function knownRemoteIn(settings: GitSettings, wanted?: string): KnownRemote | undefined {
  const names = remoteNames(settings);
  const candidates = wanted ? [wanted] : [settingOf(settings, 'remote.pushdefault'), 'origin', ...names];
  const name = candidates.find((candidate) => candidate && names.includes(candidate));
  const url = name && pushUrlOf(settings, name);
  return name && url ? { name, url: withoutPassword(url), login: loginDigest(settings) } : undefined;
}
