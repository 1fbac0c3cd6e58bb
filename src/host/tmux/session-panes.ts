import { randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import writeFileAtomic from 'write-file-atomic';
import { HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { PANE_SIZE } from '../../domain/terminal.js';
import { isServerGone, shipped, type TmuxClient } from './client.js';
import {
  exitFile,
  listPanes,
  MAIN_ROLE,
  Pane,
  type PaneSpec,
  type PaneStatus,
  plainName,
  readExitCode,
  type SessionPanes,
  sessionName,
} from './panes.js';
import { killSuspended, PaneProcesses, recordSuspended } from './processes.js';
import { chain, command, shellWord, when } from './quoting.js';

/** How long a closing pane gets to bring its last output to the spool. */
const FLUSH_MS = 1000;
const OPEN_ATTEMPTS = 3;
const SIZE = ['-x', String(PANE_SIZE.columns), '-y', String(PANE_SIZE.rows)];

/** A shell can export no other name. */
const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

/** One tmux session, with a window for each role. */
export class TmuxSessionPanes implements SessionPanes {
  readonly spoolDir: string;
  private readonly dir: string;
  /** Exists while suspended, and lists the jobs that were stopped before, which must stay so. */
  private readonly suspendedFile: string;
  /** Exists while suspended, and lists every process. */
  private readonly processesFile: string;

  constructor(
    private readonly client: TmuxClient,
    private readonly sessionId: SessionId,
    sessionDir: string,
    /** Runs one change to a session's panes at a time. */
    private readonly inTurn: <Result>(change: () => Promise<Result>) => Promise<Result>,
  ) {
    this.spoolDir = spoolDirOf(sessionDir);
    this.dir = join(sessionDir, 'panes');
    this.suspendedFile = join(this.dir, 'suspended');
    this.processesFile = join(this.dir, 'suspended-processes');
  }

  survey(): Promise<PaneStatus[]> {
    return this.inTurn(() => this.list());
  }

  open(role: string, spec: PaneSpec): Promise<Pane> {
    return this.inTurn(async () => {
      // Whatever killed a program may kill the server a moment later, while that program is being started again.
      for (let attempt = 1; ; attempt++) {
        try {
          return await this.create(role, spec);
        } catch (error) {
          if (attempt === OPEN_ATTEMPTS || !isServerGone(error)) throw error;
        }
      }
    });
  }

  async find(role: string): Promise<Pane | undefined> {
    const found = (await this.list()).find((pane) => pane.role === role);
    return found && new Pane(this.client, this.dir, found.paneId, found.launch);
  }

  repipe(): Promise<void> {
    return this.inTurn(async () => {
      const main = (await this.list()).find((pane) => pane.role === MAIN_ROLE);
      if (!main || main.piped || main.dead) return;
      await mkdir(this.spoolDir, { recursive: true, mode: 0o700 });
      // On a full disk the writer would die again at the next output.
      await this.client.script(this.dir, this.piping(this.window(MAIN_ROLE)), { needsDisk: true });
    });
  }

  suspend(): Promise<void> {
    return this.inTurn(async () => {
      const panes = await this.list();
      if (panes.every((pane) => pane.dead)) return;
      const processes = new PaneProcesses(panes, this.client.env);
      if (!(await this.stoppedBefore())) {
        await writeFileAtomic(this.suspendedFile, (await processes.stoppedPids()).join(' '));
      }
      // Before, in case Hero is killed halfway, and after, for those that were started meanwhile.
      const record = async () => recordSuspended(this.processesFile, await processes.pids(), this.client.env);
      await record();
      await processes.stop();
      await record();
    });
  }

  resume(): Promise<void> {
    return this.inTurn(async () => {
      const stoppedBefore = await this.stoppedBefore();
      if (!stoppedBefore) return;
      const processes = new PaneProcesses(await this.list(), this.client.env);
      // Those that are in no pane now have lost theirs during the pause.
      await killSuspended(this.processesFile, this.client.env, await processes.pids());
      await processes.continue(stoppedBefore);
      await rm(this.suspendedFile, { force: true });
    });
  }

  close(): Promise<void> {
    return this.inTurn(async () => {
      await this.remove(await this.list());
      await this.forget();
    });
  }

  closePane(role: string): Promise<void> {
    return this.inTurn(async () => this.remove((await this.list()).filter((pane) => pane.role === role)));
  }

  private async create(role: string, spec: PaneSpec): Promise<Pane> {
    const launch = `${plainName('role', role)}-${randomBytes(8).toString('hex')}`;
    const script = await startScript(spec);
    for (const dir of [this.dir, this.spoolDir]) await mkdir(dir, { recursive: true, mode: 0o700 });

    await this.client.start();
    const earlier = await this.list();
    await this.remove(earlier.filter((pane) => pane.role === role));
    const sessionExists = earlier.some((pane) => pane.role !== role);
    if (!sessionExists) await this.forget();

    const startFile = join(this.dir, `${launch}.start`);
    try {
      await writeFile(startFile, script, { mode: 0o600 });
      const commands = this.creation(role, launch, startFile, sessionExists);
      const paneId = await this.client.script(this.dir, commands);
      return new Pane(this.client, this.dir, paneId.trim(), launch);
    } catch (error) {
      await rm(startFile, { force: true });
      throw error;
    }
  }

  /** One chain, so that the pipe is there for the first byte, and no pane is ever seen without its marks. */
  private creation(role: string, launch: string, startFile: string, sessionExists: boolean): string {
    const isMain = role === MAIN_ROLE;
    const name = sessionName(this.sessionId);
    const window = this.window(role);
    const create = sessionExists
      ? ['new-window', '-t', `=${name}:`, ...(isMain ? [] : ['-d'])]
      : ['new-session', '-d', '-s', name, ...SIZE];
    const launcher = [shipped('launcher.sh'), startFile, exitFile(this.dir, launch), launch];
    const printId = ['-P', '-F', '#{pane_id}'];
    const setOption = (option: string, value: string) =>
      command('set-option', '-p', '-t', window, option, value);

    return chain(
      command(...create, '-n', role, ...printId, '/bin/sh', ...launcher, isMain ? this.spoolDir : ''),
      ...(isMain ? [this.piping(window)] : []),
      setOption('@hero_role', role),
      setOption('@hero_launch', launch),
      setOption('@hero_opened', String(Date.now())),
      setOption('@hero_size', `${PANE_SIZE.columns}x${PANE_SIZE.rows}`),
      // This also pins the size, which would otherwise follow a viewer's terminal.
      command('resize-window', '-t', window, ...SIZE),
    );
  }

  private piping(target: string): string {
    const writer = `exec /bin/sh ${shellWord(shipped('spool-writer.sh'))} ${shellWord(this.spoolDir)} >/dev/null`;
    // With -I, tmux reads from the writer too, and so notices its death before any output is lost to it.
    // The command is expanded as a time (%) and as a format (#), in which only a style, `#[`, stays as it is.
    return command('pipe-pane', '-I', '-O', '-t', target, writer.replace(/#+(?![#[])|%/g, '$&$&'));
  }

  private async remove(panes: PaneStatus[]): Promise<void> {
    if (panes.length === 0) return;
    const processes = new PaneProcesses(panes, this.client.env);
    const stubborn = await processes.terminate();

    const deadline = performance.now() + FLUSH_MS;
    const flushed = ({ piped, dead, launch }: PaneStatus): boolean =>
      !piped || dead || readExitCode(exitFile(this.dir, launch)) !== undefined;
    while (!panes.every(flushed) && performance.now() < deadline) await delay(15);
    await processes.kill(stubborn);

    const removals = panes.map(({ paneId, launch }) =>
      when(paneId, `#{==:#{@hero_launch},${launch}}`, command('kill-window', '-t', paneId)),
    );
    await this.client.script(this.dir, removals.join('\n')).catch((error: unknown) => {
      if (!isServerGone(error)) throw error;
    });
  }

  /** Once no pane is left: removes the pause, and the scripts that a killed daemon left, which may hold secrets. */
  private async forget(): Promise<void> {
    await killSuspended(this.processesFile, this.client.env);
    const names = await readdir(this.dir).catch(() => []);
    await rm(this.suspendedFile, { force: true });
    for (const name of names)
      if (/\.(start|tmux)$/.test(name)) await rm(join(this.dir, name), { force: true });
  }

  private window(role: string): string {
    return `=${sessionName(this.sessionId)}:=${role}`;
  }

  private async list(): Promise<PaneStatus[]> {
    return (await listPanes(this.client)).filter((pane) => pane.sessionId === this.sessionId);
  }

  private async stoppedBefore(): Promise<number[] | undefined> {
    const pids = await readFile(this.suspendedFile, 'utf8').catch(() => undefined);
    return pids?.split(' ').map(Number);
  }
}

export function spoolDirOf(sessionDir: string): string {
  return join(sessionDir, 'spool');
}

/** The script that becomes the program. It holds secrets, so it first removes itself. */
async function startScript({ argv, cwd, env }: PaneSpec): Promise<string> {
  const folder = await stat(cwd).catch(() => undefined);
  if (!folder?.isDirectory()) {
    throw new HeroError('not_found', `The folder ${cwd} does not exist. Restore it, or start a new session.`);
  }
  if (argv.length === 0 || [...argv, ...Object.values(env)].some((text) => text.includes('\0'))) {
    throw new HeroError(
      'invalid_input',
      'A program needs a name, and no NUL in its arguments or environment.',
    );
  }

  const exports = Object.entries(env)
    .filter(([name]) => VARIABLE_NAME.test(name) && name !== 'TERM')
    // `command` keeps a name that the shell holds read-only from ending the script.
    .map(([name, value]) => `command export ${shellWord(`${name}=${value}`)}`);

  return [
    'command -p rm -f "$0"',
    `cd ${shellWord(cwd)} || exit 126`,
    'unset PWD OLDPWD SHLVL',
    ...exports,
    `exec ${argv.map(shellWord).join(' ')}\n`,
  ].join('\n');
}
