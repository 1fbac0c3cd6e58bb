import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';

export const PLAYGROUND = 'playground';

const IDENTITY = ['-c', 'user.name=Hero', '-c', 'user.email=hero@localhost'];
const README = '# Playground\n\nA scratch repo for trying Hero. Run `hero setup` to add your own.\n';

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
