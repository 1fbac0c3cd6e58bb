import { type ChildProcess, execFile, type PromiseWithChild } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { acceptsConnections, createSocketFolder, socketExists } from '../../config/sockets.js';
import type { Environment } from '../../config/user-folders.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import { command } from './quoting.js';

const TIMEOUT_MS = 20_000;
const MAX_OUTPUT_BYTES = 32 * 1024 * 1024;
const INHERITED = ['PATH', 'LANG', 'LC_ALL', 'LC_CTYPE', 'TERMINFO', 'TERMINFO_DIRS'];
const ASK_ATTEMPTS = 10;
const RELISTEN_MS = 5000;
const SERVER_LEAVING = /server exited|lost server/;
const NO_SERVER = /^no server running on /m;
const NO_SOCKET = /^error connecting to .*\(No such file or directory\)$/m;

/** A reply to an agent takes two clients: one looks at the screen, and one types. */
const SPARE_CLIENTS = 2;
/** After the first is taken. By then a quick reply has been dealt with, and need not share the processor. */
const REFILL_MS = 150;

type Launched = PromiseWithChild<{ stdout: string }>;

export const INSTALL_TMUX = process.platform === 'darwin' ? 'brew install tmux' : 'sudo apt-get install tmux';

/** Certain knowledge that no server runs, as opposed to a server that did not answer. */
export class NoServerError extends HeroError {
  constructor(readonly hadNoSocket = false) {
    super('unavailable', "Hero's tmux server is not running. Resume the session to start it again.");
  }
}

/** Talks to one tmux server. */
export class TmuxClient {
  /** Clients that are started ahead of need, and wait on their input. Starting one is most of a tmux call's time. */
  private readonly spares = new Set<Launched>();
  private refillTimer?: NodeJS.Timeout;

  constructor(
    readonly socketPath: string,
    readonly env: Environment,
  ) {}

  /** For fixed arguments only: tmux reads a trailing `;` as a separator. Other text goes through `script`. */
  run(...args: string[]): Promise<string> {
    return this.answerOf(() => this.launch(...args));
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
    await createSocketFolder(dirname(this.socketPath));
    await this.restoreSocket();
    await this.ask('-f', shipped('tmux.conf'), 'start-server');
  }

  /**
   * Runs commands from a private file in `dir`. That has no length limit and shows in no argument list, and
   * tmux parses all of it before it runs any, so a daemon that dies leaves nothing half done. Removing the file
   * calls them off, so a server that hung does not run them once Hero has given up.
   *
   * When no file can be written, as on a full disk, the commands go to a new client's input, unless `needsDisk`
   * is set. A spare would pass them on at once, even to a server that hangs; a new client waits to be asked.
   */
  async script(dir: string, commands: string, { needsDisk = false } = {}): Promise<string> {
    const file = join(dir, `${randomUUID()}.tmux`);
    try {
      await writeFile(file, `${commands}\n`, { mode: 0o600 });
    } catch (error) {
      await rm(file, { force: true }).catch(() => {});
      if (needsDisk) throw error;
      return this.answerOf(() => feed(this.launch('source-file', '-'), commands));
    }

    try {
      // source-file takes a glob pattern.
      const line = command('source-file', file.replace(/[\\*?[\]]/g, '\\$&'));
      return await this.answerOf(() => feed(this.takeSpare(), line));
    } finally {
      await rm(file, { force: true });
    }
  }

  private async answerOf(start: () => Launched, mayRestore = true): Promise<string> {
    try {
      return await outputOf(start());
    } catch (cause) {
      const error = explain(cause);
      // The socket may also be back by now, through another caller.
      const hadNoSocket = error instanceof NoServerError && error.hadNoSocket;
      if (mayRestore && hadNoSocket && (await this.restoreSocket())) return this.answerOf(start, false);
      throw error;
    }
  }

  /** A server whose socket was removed runs on, and makes a new one on SIGUSR1. Gives whether there is a socket. */
  private async restoreSocket(): Promise<boolean> {
    if (await socketExists(this.socketPath)) return true;
    const pid = await this.findServer();
    if (pid === undefined) return false;

    await createSocketFolder(dirname(this.socketPath));
    if (!(await socketExists(this.socketPath))) process.kill(pid, 'SIGUSR1');
    for (const deadline = performance.now() + RELISTEN_MS; performance.now() < deadline; await delay(20)) {
      if (await acceptsConnections(this.socketPath)) return true;
    }
    throw new HeroError(
      'unavailable',
      `Hero's tmux server (pid ${pid}) has lost its socket, and does not make a new one. Check that ${dirname(this.socketPath)} can be written.`,
    );
  }

  /** The server keeps the arguments of the client that started it, and has left that client's process group. */
  private async findServer(): Promise<number | undefined> {
    // In another locale `ps` would hide the letters of a path that are not ASCII.
    const env = { ...this.env, LC_ALL: process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8' };
    const table = await runProgram('ps', ['-x', '-ww', ...psColumns('pid', 'pgid', 'args')], env);
    for (const line of table.split('\n')) {
      const [, pid, args = ''] = /^\s*(\d+)\s+\1 (.*)$/.exec(line) ?? [];
      const isStarter =
        args.startsWith(`tmux -u -S ${this.socketPath} -f `) && args.endsWith(' start-server');
      if (isStarter || args.startsWith(`tmux: server (${this.socketPath})`)) return Number(pid);
    }
    return undefined;
  }

  /** It does not keep Node running: the caller's deadline has to. */
  private takeSpare(): Launched {
    const [spare = this.launch('source-file', '-')] = this.spares;
    this.spares.delete(spare);
    this.refillTimer ??= setTimeout(() => this.refill(), REFILL_MS).unref();
    return spare;
  }

  private refill(): void {
    this.refillTimer = undefined;
    try {
      while (this.spares.size < SPARE_CLIENTS) {
        const spare = this.launch('source-file', '-');
        const drop = () => this.spares.delete(spare);
        spare.then(drop, drop);
        // When Hero exits, their input ends, and so do they.
        spare.child.unref();
        for (const stream of spare.child.stdio) if (stream instanceof Socket) stream.unref();
        this.spares.add(spare);
      }
    } catch {
      // The machine is out of memory or descriptors. Whoever needs a process next hears of it.
    }
  }

  private launch(...args: string[]): Launched {
    return launch('tmux', ['-u', '-S', this.socketPath, ...args], this.env);
  }
}

/** Whether there was no server, or it went away during the call. */
export function isServerGone(error: unknown): boolean {
  return error instanceof NoServerError || SERVER_LEAVING.test(messageOf(error));
}

export function ignoreNoServer(error: unknown): undefined {
  if (!(error instanceof NoServerError)) throw error;
}

/** The path of a file that ships beside this one. */
export function shipped(name: string): string {
  return fileURLToPath(new URL(name, import.meta.url));
}

/** Runs a program with no more of the daemon's environment than tmux needs, and gives its output. */
export async function runProgram(program: string, args: string[], env: Environment): Promise<string> {
  return outputOf(launch(program, args, env));
}

/** The arguments that have `ps` print these columns, with no header. */
export function psColumns(...names: string[]): string[] {
  return names.flatMap((name) => ['-o', `${name}=`]);
}

function launch(program: string, args: string[], env: Environment): Launched {
  return promisify(execFile)(program, args, {
    cwd: '/',
    env: Object.fromEntries(INHERITED.map((name) => [name, env[name]])),
    maxBuffer: MAX_OUTPUT_BYTES,
  });
}

async function outputOf(launched: Launched): Promise<string> {
  const timer = setTimeout(abandon, TIMEOUT_MS, launched.child);
  try {
    return (await launched).stdout;
  } finally {
    clearTimeout(timer);
  }
}

function abandon(child: ChildProcess): void {
  // A tmux client has handed these to its server, which keeps them open if it hangs.
  child.stdout?.destroy();
  child.stderr?.destroy();
  // It takes SIGTERM for a request to leave, and may report success.
  child.kill('SIGKILL');
}

function feed(reader: Launched, commands: string): Launched {
  // If the client has gone, its exit says why.
  reader.child.stdin?.on('error', () => {}).end(`${commands}\n`);
  return reader;
}

function explain(cause: unknown): HeroError {
  if (codeOf(cause) === 'ENOENT') {
    return new HeroError('missing_program', `tmux is not installed. Run \`${INSTALL_TMUX}\`.`, { cause });
  }
  const said = cause instanceof Error && 'stderr' in cause ? String(cause.stderr).trim() : '';
  if (NO_SERVER.test(said) || NO_SOCKET.test(said)) return new NoServerError(NO_SOCKET.test(said));

  const timedOut = cause instanceof Error && 'killed' in cause && cause.killed === true;
  const why = timedOut ? `no answer in ${TIMEOUT_MS / 1000} seconds` : said || messageOf(cause).trim();
  return new HeroError('unavailable', `tmux failed (${why}). Run \`hero doctor\` if it happens again.`, {
    cause,
  });
}
