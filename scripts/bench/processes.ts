import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';

/** /proc counts in hundredths of a second, whatever the kernel's own tick. */
const TICK_MS = 10;

interface Process {
  pid: number;
  parent: number;
  name: string;
  /** Its own time, and that of all the children that it has waited for. */
  cpuMs: number;
}

/** Empty if the process has gone. */
function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

function allProcesses(): Process[] {
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.flatMap((pid) => {
    const stat = procFile(pid, 'stat');
    if (!stat) return [];
    // The fields after the command's name, which may hold anything.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
    const name = stat.slice(stat.indexOf('(') + 1, stat.lastIndexOf(')'));
    return [{ pid, name, parent: Number(fields[1]), cpuMs: ticks * TICK_MS }];
  });
}

/** A process and its descendants. */
export function treeOf(root: number): Process[] {
  const all = allProcesses();
  const tree = all.filter(({ pid }) => pid === root);
  if (tree.length === 0) throw new Error(`Process ${root} died while it was being measured.`);
  for (const { pid } of tree) tree.push(...all.filter(({ parent }) => parent === pid));
  return tree;
}

/** What each process and its descendants use over `seconds`, short-lived ones too, in percent of one core. */
export async function cpuPercent(roots: number[], seconds: number): Promise<number[]> {
  const read = (root: number) => ({
    cpuMs: treeOf(root).reduce((sum, { cpuMs }) => sum + cpuMs, 0),
    at: performance.now(),
  });
  const before = roots.map(read);
  await delay(seconds * 1000);
  return roots.map(read).map(({ cpuMs, at }, n) => (100 * (cpuMs - before[n].cpuMs)) / (at - before[n].at));
}

function megabytes(text: string, field: string): number {
  return Number(new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(text)?.[1] ?? 0) / 1024;
}

export const residentMb = (pid: number): number => megabytes(procFile(pid, 'status'), 'VmRSS');
export const peakMb = (pid: number): number => megabytes(procFile(pid, 'status'), 'VmHWM');

/** Of a process and its descendants, with each shared page divided among those who share it. */
export function proportionalMb(root: number): number {
  return treeOf(root).reduce((sum, { pid }) => sum + megabytes(procFile(pid, 'smaps_rollup'), 'Pss'), 0);
}
