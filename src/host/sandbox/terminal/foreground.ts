import { execFile } from 'node:child_process';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import type { PaneDetails, PaneStatus } from '../../tmux/panes.js';

export type Foreground = Pick<PaneDetails, 'tty' | 'command'>;

/** The terminal inside a confined pane and the job that has it, which tmux cannot see. Nothing if it is gone. */
export async function innerForeground(pane: PaneStatus): Promise<Foreground | undefined> {
  const columns = ['pid', 'ppid', 'tpgid', 'tty', 'args'].flatMap((name) => ['-o', `${name}=`]);
  const options = { timeout: 10_000, maxBuffer: 64 * 1024 * 1024 };
  const { stdout } = await promisify(execFile)('ps', ['-A', ...columns], options);
  const all = stdout.split('\n').map((line) => {
    const [pid, parent, foreground, tty, name = ''] = line.trim().split(/\s+/);
    return { pid: Number(pid), parent: Number(parent), foreground: Number(foreground), tty, name };
  });

  const family = all.filter(({ pid }) => pid === pane.pid);
  for (const { pid } of family) family.push(...all.filter(({ parent }) => parent === pid));
  const first = family.find(({ foreground }) => foreground > 0 && foreground !== family[0]?.foreground);
  if (!first) return undefined;

  return {
    // On Linux the sandbox has its own set of terminals, and this is the first.
    tty: process.platform === 'linux' ? `/proc/${first.pid}/root/dev/pts/0` : `/dev/${first.tty}`,
    command: basename((family.find(({ pid }) => pid === first.foreground) ?? first).name),
  };
}
