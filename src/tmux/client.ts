import { execFile } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Environment } from '../config/user-folders.js';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';
import type { Launched } from './spares.js';
import { Spares } from './spares.js';

const TIMEOUT_MS = 20_000;
const MAX_OUTPUT_BYTES = 32 * 1024 * 1024;
const INHERITED = ['PATH', 'LANG', 'LC_ALL', 'LC_CTYPE', 'TERMINFO', 'TERMINFO_DIRS'];
const ASK_ATTEMPTS = 10;
const SERVER_LEAVING = /server exited|lost server/;
const NO_SERVER = /^no server running on |^error connecting to .*\(No such file or directory\)$/m;

export const INSTALL_TMUX = process.platform === 'darwin' ? 'brew install tmux' : 'sudo apt-get install tmux';

/** Certain knowledge that no server runs, as opposed to a server that did not answer. */
export class NoServerError extends HeroError {
  constructor() {
    super('unavailable', "Hero's tmux server is not running. Resume the session to start it again.");
  }
}

/** The path of a file that ships beside this one. */
export function shipped(name: string): string {
  return fileURLToPath(new URL(name, import.meta.url));
}

/** Runs a program with no more of the daemon's environment than tmux needs, and gives its output. */
export function runProgram(program: string, args: string[], env: Environment): Promise<string> {
  return outputOf(launch(program, args, env));
}

function launch(program: string, args: string[], env: Environment): Launched {
  return promisify(execFile)(program, args, {
    cwd: '/',
    env: Object.fromEntries(INHERITED.map((name) => [name, env[name]])),
    maxBuffer: MAX_OUTPUT_BYTES,
  });
}

async function outputOf(launched: Launched): Promise<string> {
  // A tmux client takes SIGTERM for a request to leave, and may report success.
  const timer = setTimeout(() => launched.child.kill('SIGKILL'), TIMEOUT_MS);
  try {
    return (await launched).stdout;
  } finally {
    clearTimeout(timer);
  }
}

/** Talks to one tmux server. */
export class TmuxClient {
  private readonly readers = new Spares(() => this.launch('source-file', '-'));

  constructor(
    readonly socketPath: string,
    readonly env: Environment,
  ) {}

  /** For fixed arguments only: tmux reads a trailing `;` as a separator. Other text goes through `script`. */
  run(...args: string[]): Promise<string> {
    return outputOf(this.launch(...args)).catch(explain);
  }

  /** Like `run`, for a command that is safe to repeat. A server that is exiting drops its callers for a moment. */
  async ask(...args: string[]): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.run(...args);
      } catch (error) {
        if (attempt === ASK_ATTEMPTS || !SERVER_LEAVING.test(messageOf(error))) throw error;
        await delay(attempt * 20);
      }
    }
  }

  /**
   * Starts the server unless it runs. tmux takes a lock for this, and moves the server to a process session of
   * its own. It inherits the limit on open files, which Node has raised as far as it goes.
   */
  async start(): Promise<void> {
    await mkdir(dirname(this.socketPath), { recursive: true, mode: 0o700 });
    await this.ask('-f', shipped('tmux.conf'), 'start-server');
  }

  /**
   * Runs commands through a client's standard input, which has no length limit and shows in no argument list.
   * tmux runs nothing of an `%if` that lacks its end, so a daemon that dies leaves nothing half done.
   */
  script(commands: string): Promise<string> {
    const reader = this.readers.take();
    // If the client has gone, its exit says why.
    reader.child.stdin?.on('error', () => {}).end(`%if 1\n${commands}\n%endif\n`);
    return outputOf(reader).catch(explain);
  }

  private launch(...args: string[]): Launched {
    return launch('tmux', ['-u', '-S', this.socketPath, ...args], this.env);
  }
}

function explain(cause: unknown): never {
  if (codeOf(cause) === 'ENOENT') {
    throw new HeroError('missing_program', `tmux is not installed. Run \`${INSTALL_TMUX}\`.`, { cause });
  }
  const said = cause instanceof Error && 'stderr' in cause ? String(cause.stderr).trim() : '';
  if (NO_SERVER.test(said)) throw new NoServerError();

  const timedOut = cause instanceof Error && 'killed' in cause && cause.killed === true;
  const why = timedOut ? `no answer in ${TIMEOUT_MS / 1000} seconds` : said || messageOf(cause).trim();
  throw new HeroError('unavailable', `tmux failed (${why}). Run \`hero doctor\` if it happens again.`, {
    cause,
  });
}
