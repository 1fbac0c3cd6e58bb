import { realpath } from 'node:fs/promises';
import type { Settings } from '../../config/settings.js';
import { isWithin } from '../../domain/folders.js';
import { credentialStores } from '../sandbox/credential-stores.js';

/** The real paths in a workspace that never leave it: Hero's own settings and state, and the user's logins. */
export async function privatePaths(
  cwd: string,
  { paths, files, environment }: Pick<Settings, 'paths' | 'files' | 'environment'>,
): Promise<string[]> {
  const logins = credentialStores(environment);
  const named = [paths.home, ...files.env, ...files.toml, ...logins];
  const real = await Promise.all(named.map((path) => realpath(path).catch(() => path)));
  return real.filter((path) => isWithin(path, cwd));
}
