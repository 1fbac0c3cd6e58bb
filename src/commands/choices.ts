// Finds the runtime and the repo that a person or an agent has named.

import { realpath } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';
import { checkRepos } from '../config/repos.js';
import type { RepoSettings } from '../config/settings.js';
import { HeroError } from '../domain/errors.js';
import { innermost } from '../domain/folders.js';
import { listed } from '../domain/text.js';
import type { Runtime } from '../runtimes/runtime.js';
import type { Context } from './command.js';

export function runtimeNamed({ runtimes, settings }: Context, name: string): Runtime {
  const runtime = runtimes.get(name);
  if (runtime) return runtime;
  const repo = settings().repos.find((candidate) => candidate.name.toLowerCase() === name);
  const problem = repo
    ? `The runtime comes before the repo, as in \`start ${repo.runtime} ${repo.name}\`.`
    : `There is no runtime \`${name}\`.`;
  throw new HeroError('invalid_input', `${problem} Choose from ${listed([...runtimes.keys()])}.`);
}

/** By its name, or by a path that really lies in it. With no name, the one that `folder` lies in, or the only one. */
export async function findRepo(repos: RepoSettings[], name?: string, folder?: string): Promise<RepoSettings> {
  const repo = await repoMeant(repos, name, folder);
  const [missing] = await checkRepos([repo]);
  if (missing?.level === 'problem') throw new HeroError('unavailable', `${missing.detail} ${missing.fix}`);
  // It may have come back since the settings were read, and through a link.
  return repo.missing ? { ...repo, path: await realpath(repo.path) } : repo;
}

async function repoMeant(repos: RepoSettings[], name?: string, folder?: string): Promise<RepoSettings> {
  const choices = `Choose from ${listed(repos.map((repo) => repo.name))}`;
  if (name === undefined) {
    const meant = (folder && (await repoAround(repos, folder))) || (repos.length === 1 && repos[0]);
    if (meant) return meant;
    throw new HeroError('invalid_input', `Name the repo: \`start <runtime> <repo>\`. ${choices}.`);
  }
  const repo =
    repos.find((candidate) => candidate.name === name) ??
    repos.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase()) ??
    (await repoAround(repos, folder && name.startsWith('.') ? resolve(folder, name) : name));
  if (repo) return repo;
  throw new HeroError(
    'not_found',
    `\`${name}\` is not an allowed repo. ${choices}, or add it to \`HERO_REPOS\`.`,
  );
}

async function repoAround(repos: RepoSettings[], folder: string): Promise<RepoSettings | undefined> {
  const path = isAbsolute(folder) ? await realpath(folder).catch(() => '') : '';
  return innermost(repos, path);
}
