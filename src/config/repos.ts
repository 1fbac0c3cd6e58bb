import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { codeOf, type Finding, HeroError, messageOf } from '../domain/errors.js';
import { isWithin } from '../domain/folders.js';
import type { Profile } from '../domain/session.js';
import type { MergedEnvironment } from './environment.js';
import { realPathSoFar } from './paths.js';
import type { Problem } from './problems.js';
import type { RepoSettings, WatchSettings } from './settings.js';
import type { DefaultsTable, RepoTable, TomlFile } from './toml-file.js';
import { expandPath } from './user-folders.js';

const NOT_A_FOLDER = 'is not a folder';

export const PLAYGROUND = 'playground';
const IDENTITY = ['-c', 'user.name=Hero', '-c', 'user.email=hero@localhost'];
const README = '# Playground\n\nA scratch repo for trying Hero. Run `hero setup` to add your own.\n';

interface NamedRepo {
  name: string;
  table: RepoTable;
  /** Its absolute path, and the setting that gave it. */
  place?: { path: string; source: string; setting: string };
}

/** The allowlist. The playground, when it is on it, may not exist yet. */
export async function resolveRepos(
  merged: MergedEnvironment,
  toml: TomlFile,
  home: string,
  problems: Problem[],
): Promise<RepoSettings[]> {
  const named = namedRepos(merged, toml, problems);
  if (named.length === 0) named.push({ name: PLAYGROUND, table: {} });

  const repos: RepoSettings[] = [];
  for (const { name, table, place } of named) {
    let path = join(home, PLAYGROUND);
    let missing: true | undefined;
    if (place) {
      const folder = await realFolder(place.path);
      if ('path' in folder) path = folder.path;
      else if (folder.fault === NOT_A_FOLDER) {
        const message = `${place.setting} points to ${place.path}, which ${folder.fault}. Correct the path, or remove the repo.`;
        problems.push({ source: place.source, message });
      } else [path, missing] = [realPathSoFar(place.path), true];
    } else if (name !== PLAYGROUND) {
      const message = `repos.${name} has no path. Add path = "...", or name it in HERO_REPOS.`;
      problems.push({ source: toml.path, message });
    }

    const rival = repos.find((repo) => table.channel && repo.channel === table.channel);
    if (rival) {
      const message = `repos.${name}.channel is also the channel of ${rival.name}. Give each repo its own.`;
      problems.push({ source: toml.path, message });
    }
    const folders = (key: 'readable' | 'writable'): string[] =>
      [...(toml.defaults[key] ?? []), ...(table[key] ?? [])].map((typed) => {
        const folder = expandPath(typed, dirname(toml.path), merged.environment);
        if (isWithin(realPathSoFar(folder), home)) {
          const message = `repos.${name}.${key} has ${folder}, which is in Hero's own state. Remove it.`;
          problems.push({ source: toml.path, message });
        }
        return folder;
      });
    repos.push({
      name,
      path,
      ...(missing && { missing }),
      readable: folders('readable'),
      writable: folders('writable'),
      ...withDefaults(table, toml.defaults, merged.variables.HERO_PROFILE),
    });
  }
  return repos;
}

export async function realFolder(path: string): Promise<{ path: string } | { fault: string }> {
  try {
    return (await stat(path)).isDirectory() ? { path: await realpath(path) } : { fault: NOT_A_FOLDER };
  } catch (error) {
    return { fault: codeOf(error) === 'ENOENT' ? 'does not exist' : `cannot be opened (${codeOf(error)})` };
  }
}

/** Looks at each folder now. A repo whose folder is gone is unavailable until it is back, and costs no other. */
export async function checkRepos(repos: RepoSettings[]): Promise<Finding[]> {
  const findings = await Promise.all(
    repos.map(async ({ name, path }): Promise<Finding[]> => {
      const folder = await realFolder(path);
      if ('path' in folder) return [];
      const detail = `The repo \`${name}\` is unavailable: its folder ${path} ${folder.fault}.`;
      const fix =
        'Mount or restore it, and it works again at once. If the path is wrong, correct it in `HERO_REPOS` or hero.toml.';
      return [{ level: 'problem', subject: `repo ${name}`, detail, fix }];
    }),
  );
  return findings.flat();
}

/** A repo that is named in both places has the variable's path and the table's other keys. */
function namedRepos(merged: MergedEnvironment, toml: TomlFile, problems: Problem[]): NamedRepo[] {
  const named = new Map<string, NamedRepo>();
  const { source = '', folder = '' } = merged.origin('HERO_REPOS') ?? {};
  for (const repo of merged.variables.HERO_REPOS) {
    const path = expandPath(repo.path, folder, merged.environment);
    const place = { path, source, setting: `HERO_REPOS (${repo.name})` };
    named.set(repo.name.toLowerCase(), { name: repo.name, table: {}, place });
  }

  const seen = new Set<string>();
  for (const [name, table] of toml.repos) {
    const key = name.toLowerCase();
    if (seen.has(key)) {
      const message = `repos.${name} differs from another repo only in letter case. Rename one.`;
      problems.push({ source: toml.path, message });
    }
    seen.add(key);

    const path = table.path && expandPath(table.path, dirname(toml.path), merged.environment);
    const place = path ? { path, source: toml.path, setting: `repos.${name}.path` } : undefined;
    named.set(key, { name, place, ...named.get(key), table });
  }
  return [...named.values()];
}

function withDefaults(
  table: RepoTable,
  defaults: DefaultsTable,
  profile: Profile | undefined,
): Omit<RepoSettings, 'name' | 'path' | 'readable' | 'writable'> {
  const both = (shared: string[] = [], own: string[] = []) => [...new Set([...shared, ...own])];
  return {
    runtime: table.runtime ?? defaults.runtime ?? 'claude',
    profile: table.profile ?? profile ?? defaults.profile ?? 'workspace',
    streamingMode: table.streaming_mode ?? defaults.streaming_mode ?? 'live',
    model: table.model ?? defaults.model,
    channel: table.channel,
    worktree: table.worktree ?? defaults.worktree ?? false,
    worktreeCopy: both(defaults.worktree_copy, table.worktree_copy),
    worktreeSetup: table.worktree_setup ?? defaults.worktree_setup,
    autoFix: table.auto_fix ?? defaults.auto_fix ?? 0,
    budgetUsd: table.budget_usd ?? defaults.budget_usd,
    allowedTools: both(defaults.allowed_tools, table.allowed_tools),
    allowedDomains: both(defaults.allowed_domains, table.allowed_domains),
    preview: table.preview ?? defaults.preview,
    syncLocalSessions: table.sync_local_sessions ?? defaults.sync_local_sessions ?? true,
    bridge: table.bridge ?? defaults.bridge ?? true,
    connectors: table.connectors ?? defaults.connectors ?? false,
  };
}

/** The allowlist's own spelling of `personal.repo`. A name that is not on it adds a problem. */
export function personalRepo(toml: TomlFile, repos: RepoSettings[], problems: Problem[]): string | undefined {
  const wanted = toml.personal?.repo;
  const names = repos.map(({ name }) => name);
  const found = names.find((name) => name.toLowerCase() === wanted?.toLowerCase());
  if (wanted && !found)
    problems.push({
      source: toml.path,
      message: `personal.repo is "${wanted}". Use one of: ${names.join(', ')}.`,
    });
  return found;
}

/** The watches, each with the allowlist's own spelling of its repo. */
export function watchesOf(toml: TomlFile, repos: RepoSettings[], problems: Problem[]): WatchSettings[] {
  const names = repos.map(({ name }) => name);
  return [...(toml.watches ?? [])].map(([table, watch]) => {
    const report = (message: string) => problems.push({ source: toml.path, message: `${table}.${message}` });
    const repo = names.find((name) => name.toLowerCase() === watch.repo.toLowerCase());
    if (!repo) report(`repo is "${watch.repo}". Use one of: ${names.join(', ')}.`);
    return { ...watch, repo: repo ?? watch.repo };
  });
}

/** Creates the scratch repo, unless it is there. It appears whole, even when two commands race. */
export async function createPlayground(path: string, searchPath: string | undefined): Promise<void> {
  if (existsSync(path)) return;

  const draft = await mkdtemp(`${path}-`);
  // Without the user's git settings: no hooks, no signing, and no need for an identity.
  const env = { PATH: searchPath, GIT_CONFIG_NOSYSTEM: '1' };
  const git = (...args: string[]) => promisify(execFile)('git', args, { cwd: draft, env });
  try {
    await writeFile(join(draft, 'README.md'), README);
    await git('init', '--initial-branch=main');
    await git('add', 'README.md');
    await git(...IDENTITY, 'commit', '-m', 'Start the playground');
    await rename(draft, path);
  } catch (cause) {
    await rm(draft, { recursive: true, force: true });
    if (existsSync(path)) return;
    const missing = codeOf(cause) === 'ENOENT';
    throw new HeroError(
      missing ? 'missing_program' : 'storage',
      missing
        ? 'Hero needs git to create its playground repo. Install git, or set HERO_REPOS.'
        : `Hero could not create ${path}: ${messageOf(cause).trim()}. Fix that, or set HERO_REPOS.`,
      { cause },
    );
  }
}
