import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { SandboxRuntimeConfig } from '@anthropic-ai/sandbox-runtime';
import { programCommand } from '../../../config/installation.js';
import { isWithin } from '../../../domain/folders.js';
import type { PaneSpec } from '../../tmux/panes.js';
import { denyReadOf } from '../openings.js';
import { refusalsFile } from '../refusals.js';
import { prepareSocketFolder } from '../temp-folders.js';
import type { SandboxPolicy } from '../walls.js';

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
 * Makes a pane's program run inside the walls, on a terminal of its own. `dir` is the session's private folder,
 * and `reads` are the folders in it that the program needs.
 */
export async function confine(
  spec: PaneSpec,
  walls: SandboxPolicy,
  dir: string,
  reads: string[],
): Promise<PaneSpec> {
  // sandbox-runtime leaves placeholder files in the folder that it starts in, if that is writable.
  const emptyFolder = join(dir, 'sandbox');
  await mkdir(emptyFolder, { recursive: true, mode: 0o700 });

  const agentFolders = walls.agentFolders.filter((folder) => !isWithin(spec.cwd, folder));
  const plan: Plan = {
    config: {
      filesystem: {
        denyRead: [...denyReadOf(walls), ...agentFolders],
        allowRead: [...walls.readable, ...reads, emptyFolder],
        allowWrite: walls.writable,
        denyWrite: walls.frozen,
      },
      // On Linux a session has a loopback of its own. On macOS this would open the machine's.
      network: { allowedDomains: walls.domains, deniedDomains: [], allowLocalBinding: false },
      allowPty: true,
    },
    argv: [...programCommand('host/sandbox/terminal/inside.js'), ...walls.limiter, ...spec.argv],
    cwd: spec.cwd,
    env: walls.env,
    refusalsFile: refusalsFile(dir),
  };
  return {
    argv: programCommand('host/sandbox/terminal/outside.js'),
    cwd: emptyFolder,
    env: {
      ...spec.env,
      TMPDIR: await prepareSocketFolder(walls.folders),
      HERO_SANDBOX_PLAN: JSON.stringify(plan),
    },
  };
}
