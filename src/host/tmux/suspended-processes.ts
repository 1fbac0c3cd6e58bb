// When a pane or tmux is killed, the hangup does not end processes that are stopped, and nothing leads to them any
// more. So they are listed in a file, each with its start time, which a later process with that pid does not share.

import { readFile, rm } from 'node:fs/promises';
import writeFileAtomic from 'write-file-atomic';
import type { Environment } from '../../config/user-folders.js';
import { runProgram } from './client.js';
import { awaitExits, signal } from './processes.js';

/** In /proc/PID/stat, counting from the field after the name. */
const START_TIME_FIELD = 19;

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
    const boot = await readFile('/proc/sys/kernel/random/boot_id', 'utf8');
    const stat = await readFile(`/proc/${pid}/stat`, 'utf8');
    return `${pid} ${boot.trim()} ${stat.slice(stat.lastIndexOf(') ') + 2).split(' ')[START_TIME_FIELD]}`;
  } catch {
    return undefined;
  }
}
