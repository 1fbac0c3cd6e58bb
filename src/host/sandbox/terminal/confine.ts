import { execFile } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import type { SandboxRuntimeConfig } from '@anthropic-ai/sandbox-runtime';
import { programCommand } from '../../../config/installation.js';
import { isWithin } from '../../../domain/folders.js';
import { psColumns } from '../../tmux/client.js';
import type { PaneDetails, PaneSpec } from '../../tmux/panes.js';
import { refusalsFile } from '../denials.js';
import type { PathRules } from '../path-rules.js';
import type { SandboxPolicy } from '../policy.js';
import { prepareSocketFolder } from '../temp-folders.js';

/** What `outside.ts` is given, as JSON in the variable `HERO_SANDBOX_PLAN`. */
export interface Plan {
  config: SandboxRuntimeConfig;
  /** The command to run in the sandbox. */
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  refusalsFile: string;
}

/**
 * Makes a pane's program run inside the sandbox, on a terminal of its own. `dir` is the session's private folder,
 * and `alsoReadable` are the folders in it that the program needs.
 */
export async function confine(
  spec: PaneSpec,
  policy: SandboxPolicy,
  dir: string,
  alsoReadable: string[],
): Promise<PaneSpec> {
  // sandbox-runtime leaves placeholder files in the folder that it starts in, if that is writable.
  const emptyFolder = join(dir, 'sandbox');
  await mkdir(emptyFolder, { recursive: true, mode: 0o700 });

  const agentFolders = policy.agentFolders.filter((folder) => !isWithin(spec.cwd, folder));
  const plan: Plan = {
    config: {
      filesystem: {
        denyRead: [...denyReadOf(policy), ...agentFolders],
        allowRead: [...policy.readable, ...alsoReadable, emptyFolder],
        allowWrite: policy.writable,
        denyWrite: policy.frozen,
      },
      // On Linux a session has a loopback of its own. On macOS this would open the machine's.
      network: { allowedDomains: policy.domains, deniedDomains: [], allowLocalBinding: false },
      allowPty: true,
    },
    argv: [...programCommand('host/sandbox/terminal/inside.js'), ...policy.limiter, ...spec.argv],
    cwd: spec.cwd,
    env: policy.env,
    refusalsFile: refusalsFile(dir),
  };
  return {
    argv: programCommand('host/sandbox/terminal/outside.js'),
    cwd: emptyFolder,
    env: {
      ...spec.env,
      TMPDIR: await prepareSocketFolder(policy.folders),
      HERO_SANDBOX_PLAN: JSON.stringify(plan),
    },
  };
}

/**
 * sandbox-runtime's `denyRead`. On Linux it mounts a readable opening over the writable ones inside it, unless
 * those are hidden once more, which makes it open them again.
 */
function denyReadOf({ hidden, readable, writable }: PathRules): string[] {
  if (process.platform !== 'linux') return hidden;
  const covers = readable.filter(
    (path) => !writable.includes(path) && hidden.some((folder) => isWithin(path, folder)),
  );
  return [...hidden, ...writable.filter((path) => covers.some((cover) => isWithin(path, cover)))];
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
