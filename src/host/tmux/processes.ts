import { readFile, rm } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import writeFileAtomic from 'write-file-atomic';
import type { Environment } from '../../config/user-folders.js';
import { codeOf } from '../../domain/errors.js';
import { psColumns, runProgram } from './client.js';
import type { PaneStatus } from './panes.js';

const GRACE_MS = 3000;
const RECHECK_MS = 40;
/** A process that runs under sudo, or waits on a disk, may never stop. Its children still should. */
const STOP_PATIENCE_MS = 1000;
const STOP_DEADLINE_MS = 15_000;
const SHELL = /(^|[/-])(ba|z|da|k|fi)?sh$/;

/** In /proc/PID/stat, counting from the field after the name. */
const START_TIME_FIELD = 19;

export interface Process {
  pid: number;
  parent: number;
  group: number;
  stopped: boolean;
  tty: string;
  /** The foreground group of its terminal. */
  foreground: number;
  name: string;
}

/** All that runs in some panes, apart from their launchers, which tmux would wake at once if they stopped. */
export class PaneProcesses {
  private readonly panes: PaneStatus[];

  constructor(
    panes: PaneStatus[],
    private readonly env: Environment,
  ) {
    // A dead pane's pid and terminal may be someone else's by now.
    this.panes = panes.filter((pane) => !pane.dead);
  }

  async pids(): Promise<number[]> {
    return (await this.list()).map(({ pid }) => pid);
  }

  async stoppedPids(): Promise<number[]> {
    return (await this.list()).filter(({ stopped }) => stopped).map(({ pid }) => pid);
  }

  /**
   * One generation at a time, so that no shell sees its job stop. Signalling in order is not enough: a shell
   * that has yet to act on its own signal still hears of its child's.
   */
  async stop(): Promise<void> {
    const signalledAt = new Map<number, number>();
    const deadline = performance.now() + STOP_DEADLINE_MS;

    while (performance.now() < deadline) {
      const now = performance.now();
      const running = (await this.list()).filter(
        ({ pid, stopped }) => !stopped && now - (signalledAt.get(pid) ?? now) < STOP_PATIENCE_MS,
      );
      if (running.length === 0) return;

      const pids = new Set(running.map(({ pid }) => pid));
      for (const { pid } of running.filter(({ parent }) => !pids.has(parent))) {
        signal(pid, 'SIGSTOP');
        if (!signalledAt.has(pid)) signalledAt.set(pid, performance.now());
      }
    }
  }

  /** Children first, for the same reason. */
  async continue(except: number[]): Promise<void> {
    for (const { pid, stopped } of (await this.list()).reverse()) {
      if (stopped && !except.includes(pid)) signal(pid, 'SIGCONT');
    }
  }

  /** Asks each process to leave, and waits a few seconds for that. Returns the pids of those that stay. */
  async terminate(): Promise<number[]> {
    const asked = await this.list();
    for (const { pid, group, name } of asked) {
      // An interactive shell ignores SIGTERM.
      signal(pid, pid === group && SHELL.test(name) ? 'SIGHUP' : 'SIGTERM');
    }
    for (const { pid } of [...asked].reverse()) signal(pid, 'SIGCONT');

    return awaitExits(
      asked.map(({ pid }) => pid),
      this.env,
    );
  }

  /** `strays` were in the panes, and may have lost their parents since. */
  async kill(strays: number[] = []): Promise<void> {
    for (const { pid } of await this.list(strays)) signal(pid, 'SIGKILL');
  }

  /** Parents come before their children. Orphans are known by their terminal, or by being named in `strays`. */
  private async list(strays: number[] = []): Promise<Process[]> {
    if (this.panes.length === 0) return [];
    const all = await allProcesses(this.env);
    const launchers = new Set(this.panes.map(({ pid }) => pid));
    // Sandboxes number their own terminals from zero, so the name alone could be another session's.
    const terminalOf = ({ tty, foreground }: Process) => `${tty} ${foreground}`;
    const terminals = new Set(
      all.filter(({ pid, foreground }) => launchers.has(pid) && foreground > 0).map(terminalOf),
    );

    const children = new Map<number, Process[]>(all.map(({ pid }) => [pid, []]));
    for (const each of all) children.get(each.parent)?.push(each);

    const found = new Set(
      all.filter(
        (each) => launchers.has(each.pid) || terminals.has(terminalOf(each)) || strays.includes(each.pid),
      ),
    );
    for (const { pid } of found) for (const child of children.get(pid) ?? []) found.add(child);

    const pids = new Set([...found].map(({ pid }) => pid));
    const ordered = new Set([...found].filter(({ parent }) => !pids.has(parent)));
    for (const { pid } of ordered) for (const child of children.get(pid) ?? []) ordered.add(child);
    return [...ordered].filter(({ pid }) => !launchers.has(pid));
  }
}

/** Waits a few seconds for processes to exit, and returns those that have not. */
export async function awaitExits(pids: number[], env: Environment): Promise<number[]> {
  const deadline = performance.now() + GRACE_MS;
  let left = pids;
  while (left.length > 0 && performance.now() < deadline) {
    await delay(RECHECK_MS);
    const alive = new Set((await allProcesses(env)).map(({ pid }) => pid));
    left = left.filter((pid) => alive.has(pid));
  }
  return left;
}

/** Without zombies, which no signal reaches. */
export async function allProcesses(env: Environment): Promise<Process[]> {
  const columns = psColumns('pid', 'ppid', 'pgid', 'stat', 'tty', 'tpgid', 'comm');
  const table = await runProgram('ps', ['-A', ...columns], env);
  return table.split('\n').flatMap((line) => {
    const [pid, parent, group, state, tty, foreground, ...name] = line.trim().split(/\s+/);
    if (!state || state.startsWith('Z')) return [];
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      stopped: /^t/i.test(state),
      tty: `/dev/${tty}`,
      foreground: Number(foreground),
      name: name.join(' '),
    };
  });
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    // It has just exited, or runs as another user under sudo.
    if (codeOf(error) !== 'ESRCH' && codeOf(error) !== 'EPERM') throw error;
  }
}

// When a pane or tmux is killed, the hangup does not end processes that are stopped, and nothing leads to them any
// more. So they are listed in a file, each with its start time, which a later process with that pid does not share.

/** Adds to the list, since some that are on it may have lost their pane already. */
export async function recordSuspended(file: string, pids: number[], env: Environment): Promise<void> {
  const lines = [...(await linesOf(file)), ...(await Promise.all(pids.map((pid) => identityOf(pid, env))))];
  await writeFileAtomic(file, [...new Set(lines)].filter(Boolean).join('\n'), { mode: 0o600, fsync: false });
}

/** Kills those on the list that are still there, and removes it. They get no chance to run on first. */
export async function killSuspended(file: string, env: Environment, except: number[] = []): Promise<void> {
  const killed: number[] = [];
  for (const line of await linesOf(file)) {
    const pid = Number.parseInt(line, 10);
    if (!(pid > 1) || except.includes(pid) || (await identityOf(pid, env)) !== line) continue;
    signal(pid, 'SIGKILL');
    killed.push(pid);
  }
  await awaitExits(killed, env);
  await rm(file, { force: true });
}

async function linesOf(file: string): Promise<string[]> {
  return (await readFile(file, 'utf8').catch(() => '')).split('\n');
}

/** Nothing if the process is gone. On Linux the time that `ps` gives moves when the clock is set. */
async function identityOf(pid: number, env: Environment): Promise<string | undefined> {
  try {
    if (process.platform !== 'linux') {
      return `${pid} ${(await runProgram('ps', ['-o', 'lstart=', '-p', String(pid)], env)).trim()}`;
    }
    const boot = await bootId();
    const stat = await readFile(`/proc/${pid}/stat`, 'utf8');
    return boot && `${pid} ${boot} ${stat.slice(stat.lastIndexOf(') ') + 2).split(' ')[START_TIME_FIELD]}`;
  } catch {
    return undefined;
  }
}

/** Names this boot of the machine. Only Linux has that in a file. */
export async function bootId(): Promise<string | undefined> {
  return (await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() => undefined))?.trim();
}
