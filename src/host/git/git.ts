import { execFile } from 'node:child_process';
import { codeOf, HeroError } from '../../domain/errors.js';

const TIMEOUT_MS = 30_000;
const MOST_BYTES = 64 * 1024 * 1024;

export interface GitOptions {
  cwd: string;
  env?: Record<string, string | undefined>;
  /** These outrank every settings file. */
  config?: Record<string, string>;
  input?: string;
  timeoutMs?: number;
  /** Output is cut off here, without a failure. */
  cutAt?: number;
}

/** Runs git with none of the daemon's environment. Unless `env` has a HOME, the user's git settings are not read. */
export function runGit(args: string[], options: GitOptions): Promise<Buffer> {
  const { cwd, input, cutAt, timeoutMs = TIMEOUT_MS } = options;
  const config = Object.entries({ ...options.config, 'core.hooksPath': '/dev/null', 'core.fsmonitor': '' });
  const env = {
    PATH: process.env.PATH,
    LC_ALL: 'C',
    // A partial clone fetches what it lacks, with commands from its settings.
    GIT_NO_LAZY_FETCH: '1',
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
      if (!cause || (cutAt && codeOf(cause) === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')) return resolve(out);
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
export async function askRepo(args: string[], options: GitOptions): Promise<string> {
  const { HOME, XDG_CONFIG_HOME } = process.env;
  const output = await runGit(args, { ...options, env: { HOME, XDG_CONFIG_HOME, ...options.env } });
  return output.toString().replace(/\n$/, '');
}

/** The entries of output that `-z` asked for. */
export function entriesOf(output: Buffer | string): string[] {
  return output.toString().split('\0').slice(0, -1);
}

/** The checked-out branch, or nothing outside a repo and on a detached head. */
export function currentBranch(cwd: string): Promise<string | undefined> {
  return askRepo(['symbolic-ref', '--quiet', '--short', 'HEAD'], { cwd, timeoutMs: 10_000 }).catch(
    () => undefined,
  );
}
