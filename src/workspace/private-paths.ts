import { realpath } from 'node:fs/promises';
import type { Settings } from '../config/settings.js';
import { isInside } from './read-exactly.js';

/** The real paths in a workspace that never leave it: Hero's own settings and state. */
export async function privatePaths(
  cwd: string,
  { paths, files }: Pick<Settings, 'paths' | 'files' | 'environment'>,
): Promise<string[]> {
  const named = [paths.home, ...files.env, ...files.toml];
  const real = await Promise.all(named.map((path) => realpath(path).catch(() => path)));
  return real.filter((path) => isInside(path, cwd));
}
