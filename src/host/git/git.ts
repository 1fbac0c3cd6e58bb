import { execFile } from 'node:child_process';
import { realpath } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { configHomeOf, expandPath } from '../../config/user-folders.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';

const TIMEOUT_MS = 30_000;
const MOST_BYTES = 64 * 1024 * 1024;

/** Settings that say how files compare. None of them names a command. */
const HARMLESS = String.raw`^core\.(excludesfile|autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)$`;

export interface GitOptions {
  cwd: string;
  env?: Record<string, string | undefined>;
  /** These outrank every settings file. */
  config?: Record<string, string>;
  input?: string;
  timeoutMs?: number;
  /** Output is cut off here, without a failure. */
  cutAt?: number;
  /** An exit code that is no failure. */
  alsoFine?: number;
}

/** Where a checkout's parts are. It is looked up once, since a session can rewrite what points to them. */
export interface Repository {
  top: string;
  gitDir: string;
  /** Holds the objects and refs. In a linked worktree it is not `gitDir`. */
  commonDir: string;
  objectFormat: string;
  config: Record<string, string>;
}

/** Runs git with none of the daemon's environment. Unless `env` has a HOME, the user's git settings are not read. */
export function runGit(args: string[], options: GitOptions): Promise<Buffer> {
  const { cwd, input, cutAt, alsoFine, timeoutMs = TIMEOUT_MS } = options;
  const config = Object.entries({ ...options.config, 'core.hooksPath': '/dev/null', 'core.fsmonitor': '' });
  const env = {
    PATH: process.env.PATH,
    LC_ALL: 'C',
    // A partial clone fetches what it lacks, with commands from its settings.
    GIT_NO_LAZY_FETCH: '1',
    // A session could otherwise have a card show other commits than the ones that go out.
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_ALLOW_PROTOCOL: 'none',
    GIT_CONFIG_COUNT: `${config.length}`,
    ...Object.fromEntries(
      config.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
    ...options.env,
  };

  return new Promise((resolve, reject) => {
    const limits = { timeout: timeoutMs, killSignal: 'SIGKILL', maxBuffer: cutAt ?? MOST_BYTES } as const;
    const child = execFile('git', args, { cwd, env, encoding: 'buffer', ...limits }, (cause, out, err) => {
      if (!cause || (alsoFine && cause.code === alsoFine)) return resolve(out);
      if (cutAt && codeOf(cause) === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return resolve(out);
      if (codeOf(cause) === 'ENOENT') {
        const text = `Hero could not run git in \`${cwd}\`. Check that git is installed and the folder exists.`;
        return reject(new HeroError('missing_program', text, { cause }));
      }
      const why = cause.killed ? 'it took too long' : (err.toString().trim() || cause.message).slice(0, 300);
      reject(
        new HeroError('unavailable', `\`git ${args[0]}\` failed: ${why.replace(/\.$/, '')}.`, { cause }),
      );
    });
    // Git may exit before it has read its input, and its exit code tells why.
    child.stdin?.on('error', () => {}).end(input);
  });
}

/**
 * Runs git with the repo's own settings. Only for commands that work on refs and settings: one that looks at
 * files would run the repo's filters, and belongs in a `ShadowRepo`.
 */
async function askRepo(args: string[], options: GitOptions): Promise<string> {
  const { HOME, XDG_CONFIG_HOME } = process.env;
  const output = await runGit(args, { ...options, env: { HOME, XDG_CONFIG_HOME, ...options.env } });
  return output.toString().replace(/\n$/, '');
}

export function askGitDir(gitDir: string, args: string[], config?: GitOptions['config']): Promise<string> {
  return askRepo(args, { cwd: gitDir, env: { GIT_DIR: gitDir }, config });
}

/** The entries of output that `-z` asked for. */
export function entriesOf(output: Buffer | string): string[] {
  return output.toString().split('\0').slice(0, -1);
}

/** Whether a name from git's output was not UTF-8, and so no longer names its file. */
export function isGarbled(path: string): boolean {
  return path.includes('\uFFFD');
}

/** The checked-out branch, or nothing outside a repo and on a detached head. */
export function currentBranch(cwd: string): Promise<string | undefined> {
  return askRepo(['symbolic-ref', '--quiet', '--short', 'HEAD'], { cwd, timeoutMs: 10_000 }).catch(
    () => undefined,
  );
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
  // A session can plant a `commondir` file, and so give the repo settings of its own writing.
  if (commonDir !== gitDir && dirname(gitDir) !== join(commonDir, 'worktrees'))
    throw new HeroError(
      'not_allowed',
      `\`${gitDir}/commondir\` points git at another repo. Remove that file.`,
    );
  return { top, gitDir, commonDir, objectFormat, config: await harmlessSettings(top) };
}

export async function requireRepository(cwd: string, advice: string): Promise<Repository> {
  const repository = await findRepository(cwd);
  if (!repository) throw new HeroError('unsupported', `\`${cwd}\` is not a git repo. ${advice}`);
  return repository;
}

/** Nothing on a branch without commits. */
export function commitOf({ gitDir }: Pick<Repository, 'gitDir'>, ref = 'HEAD'): Promise<string | undefined> {
  return askGitDir(gitDir, ['rev-parse', '--quiet', '--verify', `${ref}^{commit}`]).catch(() => undefined);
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
