// A sandbox keeps sockets in its temporary folder, and their paths have to be short. The folders are in Hero's
// home, where no cleaner goes. All that is in /tmp is links to them, which can be made again.

import { execFile } from 'node:child_process';
import { lstat, mkdir, readlink, realpath, rm, symlink } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { SharedRun } from '../../domain/async.js';
import { sha256 } from '../../domain/digest.js';
import { HeroError } from '../../domain/errors.js';
import type { SandboxPolicy } from './policy.js';

/** With a socket's name this stays within 103 bytes. sandbox-runtime gives it to socat and a shell unquoted. */
const FIT_FOR_SOCKETS = /^[\w./-]{1,64}$/;

type Folders = SandboxPolicy['folders'];

function linkTo(folder: string): string {
  return `/tmp/hero-${sha256(folder).slice(0, 12)}`;
}

/** The sandbox can read it, as it must to reach its proxy, and cannot put anything in a socket's place. */
function socketFolder({ support }: Folders): string {
  return join(support, 'tmp');
}

/** The `TMPDIR` for the process that builds a sandbox and holds its network proxy. Idempotent. */
export async function prepareSocketFolder(folders: Folders): Promise<string> {
  const folder = socketFolder(folders);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return FIT_FOR_SOCKETS.test(folder) ? folder : createLink(folder);
}

/** The sockets of the sandbox in the pane with this role. */
export function socketsOf(socketFolder: string, role: string): { proxySocket: string; relaySocket: string } {
  return {
    proxySocket: join(socketFolder, `${role}-proxy.sock`),
    relaySocket: join(socketFolder, `${role}-relay.sock`),
  };
}

/** Makes a running sandbox's links again, after a cleaner has removed them. */
export class TempLinks {
  private stopped = false;
  private readonly job: SharedRun;

  constructor(policy: SandboxPolicy | undefined, create: (folders: Folders) => Promise<unknown>) {
    this.job = new SharedRun(async () => {
      if (policy && !this.stopped) await create(policy.folders);
    });
  }

  restore(): Promise<void> {
    return this.job.request();
  }

  /** If this fails only the sandbox's commands suffer, and `checkChannels` says why. */
  tryRestore(): Promise<void> {
    return this.restore().catch(() => {});
  }

  stop(): Promise<void> {
    this.stopped = true;
    return this.job.idle();
  }
}

/** Once the sandbox has ended. One that was killed has left its sockets behind. */
export async function removeTempFiles(folders: Folders): Promise<void> {
  for (const path of [linkTo(folders.scratch), linkTo(socketFolder(folders)), socketFolder(folders)])
    await rm(path, { recursive: true, force: true });
}

/** Gives a short name for a folder. Idempotent. */
export async function createLink(folder: string): Promise<string> {
  const link = linkTo(folder);
  const found = await lstat(link).catch(() => undefined);
  if (found && found.uid !== process.getuid?.()) {
    throw new HeroError('unavailable', `${link} belongs to another user. Start a new session.`);
  }

  const parent = await realpath(dirname(link));
  if (found?.isSymbolicLink() && resolve(parent, await readlink(link)) === folder) return link;
  // A program may have made a folder where the link was.
  await rm(link, { recursive: true, force: true });
  // bubblewrap cannot mount through an absolute link.
  await symlink(relative(parent, folder), link);
  return link;
}

/** The megabytes that these folders take up. Links are not followed, and a missing folder counts as empty. */
export function megabytesIn(folders: string[]): Promise<number> {
  return new Promise((resolve) => {
    // `du` fails when a file goes away under it, and still prints its totals.
    execFile('du', ['-sk', ...folders], { timeout: 60_000 }, (_error, stdout) => {
      const kilobytes = stdout.split('\n').map((line) => Number.parseInt(line, 10) || 0);
      resolve(kilobytes.reduce((sum, each) => sum + each, 0) / 1024);
    });
  });
}
