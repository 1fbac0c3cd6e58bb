// Fits git and the package managers to the sandbox. A repo's sessions share caches that the operator never uses.

import { mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse, stringify } from 'ini';
import type { Paths } from '../../config/settings.js';
import { type Environment, homeOf } from '../../config/user-folders.js';
import { sha256 } from '../../domain/digest.js';
import type { Setting } from '../git/settings.js';
import { shellWord } from '../tmux/quoting.js';

/** The settings of `~/.npmrc` that a session gets. The others may hold a login. */
const NPM_SETTINGS =
  /^((@[\w.-]+:)?registry|cafile|strict-ssl|ignore-scripts|before|min(imum)?-release-age|save-(exact|prefix)|legacy-peer-deps|engine-strict|audit|fund)$/;

/** What cargo writes in its home. */
const CARGO_FOLDERS = ['registry', 'git'];
const CARGO_FILES = ['.package-cache', '.package-cache-mutate', '.global-cache'];

const GIT_SETTINGS: Setting[] = [
  // A helper would try to save a proxy's login in a store that is hidden.
  ['credential.helper', ''],
  // The keys are hidden too. A push's card says that commits are not signed.
  ['commit.gpgSign', 'false'],
  ['tag.gpgSign', 'false'],
  // It would go on in the background, and be killed with the sandbox of an agent's command.
  ['maintenance.auto', 'false'],
  ['gc.auto', '0'],
];

export function cacheFolderOf(paths: Pick<Paths, 'home'>, repoPath: string): string {
  return join(paths.home, 'caches', sha256(repoPath).slice(0, 12));
}

export function gitVariables(more: Setting[] = []): Record<string, string> {
  const settings = [...GIT_SETTINGS, ...more];
  const pairs = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return { GIT_CONFIG_COUNT: `${settings.length}`, ...Object.fromEntries(pairs) };
}

/** A script that sets `toolchainVariables` again, after shell files that name the operator's own caches. */
export function toolchainScript(support: string): string {
  return join(support, 'toolchains.sh');
}

/** `support` is the folder that `prepareToolchains` fills, which the session can only read. */
export function toolchainVariables(cache: string, support: string): Record<string, string> {
  return {
    XDG_CACHE_HOME: cache,
    npm_config_cache: join(cache, 'npm'),
    npm_config_userconfig: join(support, 'npmrc'),
    npm_config_update_notifier: 'false',
    PNPM_HOME: join(cache, 'pnpm-home'),
    // Later versions would move the store into the workspace, since they cannot link across mounts.
    pnpm_config_store_dir: join(cache, 'pnpm-home', 'store'),
    PIP_CACHE_DIR: join(cache, 'pip'),
    CARGO_HOME: join(support, 'cargo'),
    CARGO_INSTALL_ROOT: join(cache, 'cargo'),
    GOPATH: join(cache, 'go'),
    GOMODCACHE: join(cache, 'go', 'pkg', 'mod'),
    GOCACHE: join(cache, 'go-build'),
    // Go would make its modules read-only, and Hero could not empty the cache.
    GOFLAGS: '-modcacherw',
    // Maven splits this variable at spaces.
    ...(!/\s/.test(cache) && { MAVEN_OPTS: `-Dmaven.repo.local=${join(cache, 'maven')}` }),
  };
}

export function writeExports(file: string, variables: Record<string, string>): Promise<void> {
  const lines = Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}\n`);
  return writeFile(file, lines.join(''), { mode: 0o600 });
}

/** Gives the session the operator's registries, without their logins. Idempotent. */
export async function prepareToolchains(cache: string, support: string, env: Environment): Promise<void> {
  await writeExports(toolchainScript(support), toolchainVariables(cache, support));
  await writeFile(join(support, 'npmrc'), await npmSettings(env), { mode: 0o600 });

  // Cargo keeps its settings and its cache in one folder, so the session's has links to both.
  const cargo = join(support, 'cargo');
  await rm(cargo, { recursive: true, force: true });
  await mkdir(cargo);
  const own = env.CARGO_HOME ?? join(homeOf(env), '.cargo');
  await symlink(join(own, 'config.toml'), join(cargo, 'config.toml'));
  for (const name of [...CARGO_FOLDERS, ...CARGO_FILES])
    await symlink(join(cache, `cargo-${name}`), join(cargo, name));
  // Not recursive, so as not to follow a link that a session has put there.
  for (const name of CARGO_FOLDERS) await mkdir(join(cache, `cargo-${name}`)).catch(() => {});
}

async function npmSettings(env: Environment): Promise<string> {
  const file = env.NPM_CONFIG_USERCONFIG ?? join(homeOf(env), '.npmrc');
  const settings = parse(new TextDecoder().decode(await readFile(file).catch(() => undefined)));
  const kept = Object.entries(settings)
    .filter(([key]) => NPM_SETTINGS.test(key))
    .map(([key, value]) => [key, `${value}`.replace(/^(\w+:\/\/)[^/]*@/, '$1')]);
  return stringify(Object.fromEntries(kept));
}
