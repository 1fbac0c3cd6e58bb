import { realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { configHomeOf, expandPath } from '../../config/user-folders.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { askRepo, entriesOf } from './git.js';

/** Settings that say how files compare. None of them names a command. */
const HARMLESS = String.raw`^core\.(excludesfile|autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)$`;

/** Where a checkout's parts are. It is looked up once, since a session can rewrite what points to them. */
export interface Repository {
  top: string;
  gitDir: string;
  /** Holds the objects and refs. In a linked worktree it is not `gitDir`. */
  commonDir: string;
  objectFormat: string;
  config: Record<string, string>;
}

/** The repository that `cwd` lies in, if any. */
export async function findRepository(cwd: string): Promise<Repository | undefined> {
  const asked = ['--show-toplevel', '--absolute-git-dir', '--git-common-dir', '--show-object-format'];
  const answer = await askRepo(['rev-parse', ...asked], { cwd }).catch((error: unknown) =>
    /not a git repository|must be run in a work tree/.test(messageOf(error)) ? '' : Promise.reject(error),
  );
  const [top, gitDir, common, objectFormat] = answer.split('\n');
  if (!top || !gitDir || !common || !objectFormat || !isWithin(cwd, top)) return undefined;
  const commonDir = await realpath(resolve(cwd, common));
  return { top, gitDir, commonDir, objectFormat, config: await harmlessSettings(top) };
}

export async function requireRepository(cwd: string, advice: string): Promise<Repository> {
  const repository = await findRepository(cwd);
  if (!repository) throw new HeroError('unsupported', `\`${cwd}\` is not a git repo. ${advice}`);
  return repository;
}

/** Nothing on a branch without commits. */
export function commitOf({ gitDir }: Pick<Repository, 'gitDir'>, ref = 'HEAD'): Promise<string | undefined> {
  const options = { cwd: gitDir, env: { GIT_DIR: gitDir } };
  return askRepo(['rev-parse', '--quiet', '--verify', `${ref}^{commit}`], options).catch(() => undefined);
}

async function harmlessSettings(cwd: string): Promise<Record<string, string>> {
  const found = await askRepo(['config', '-z', '--get-regexp', HARMLESS], { cwd }).catch(() => '');
  const config: Record<string, string> = {};
  for (const [key = '', value = 'true'] of entriesOf(found).map((entry) => entry.split('\n')))
    config[key] = value;

  const usual = join(configHomeOf(process.env), 'git', 'ignore');
  return {
    ...config,
    'core.excludesfile': expandPath(config['core.excludesfile'] || usual, cwd, process.env),
  };
}
