import { execFile } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { programCommand } from '../../../config/installation.js';
import { isWithin } from '../../../domain/folders.js';
import { psColumns } from '../../tmux/client.js';
import { MAIN_ROLE, type PaneDetails, type PaneSpec } from '../../tmux/panes.js';
import { networkFiles } from '../network/hosts.js';
import { type FilesystemConfig, filesystemConfigOf, mountConfigOf } from '../path-rules.js';
import type { SandboxPolicy } from '../policy.js';
import { prepareSocketFolder, socketsOf } from '../temp-folders.js';

/**
 * What `outside.ts` is given, as JSON in the variable `HERO_SANDBOX_PLAN`. A daemon of release 0.1 that still runs
 * after a rebuild leaves out the optional fields.
 */
export interface Plan {
  config: { filesystem: FilesystemConfig; network: { allowedDomains: string[] } };
  /** The command to run in the sandbox. */
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  /** It lies beside the session's other `networkFiles`. */
  refusalsFile: string;
  proxySocket?: string;
  relaySocket?: string;
}

/**
 * Makes a pane's program run inside the sandbox, on a terminal of its own. `dir` is the session's private folder,
 * and `alsoReadable` are the folders in it that the program needs.
 */
export async function confine(
  spec: PaneSpec,
  policy: SandboxPolicy,
  dir: string,
  { alsoReadable = [], role = MAIN_ROLE }: { alsoReadable?: string[]; role?: string } = {},
): Promise<PaneSpec> {
  // sandbox-runtime leaves placeholder files in the folder that it starts in, if that is writable.
  const emptyFolder = join(dir, 'sandbox');
  await mkdir(emptyFolder, { recursive: true, mode: 0o700 });
  const socketFolder = await prepareSocketFolder(policy.folders);

  const agentFolders = policy.agentFolders.filter((folder) => !isWithin(spec.cwd, folder));
  const filesystem = (process.platform === 'linux' ? mountConfigOf : filesystemConfigOf)({
    ...policy,
    hidden: [...policy.hidden, ...agentFolders],
    readable: [...policy.readable, ...alsoReadable, emptyFolder],
  });
  const plan: Plan = {
    config: { filesystem, network: { allowedDomains: policy.domains } },
    argv: [...programCommand('host/sandbox/terminal/inside.js'), ...policy.limiter, ...spec.argv],
    cwd: spec.cwd,
    env: policy.env,
    refusalsFile: networkFiles(dir).refused,
    ...socketsOf(socketFolder, role),
  };
  return {
    argv: programCommand('host/sandbox/terminal/outside.js'),
    cwd: emptyFolder,
    env: { ...spec.env, TMPDIR: socketFolder, HERO_SANDBOX_PLAN: JSON.stringify(plan) },
  };
}

export type Foreground = Pick<PaneDetails, 'tty' | 'command'>;

/** The terminal inside a confined pane and the job that has it, which tmux cannot see. Nothing if it is gone. */
export async function innerForeground(pane: PaneDetails): Promise<Foreground | undefined> {
  const columns = psColumns('pid', 'ppid', 'tpgid', 'tty', 'args');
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
