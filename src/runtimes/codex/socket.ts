// Codex 0.177 puts its socket in `codex-daemon-UID` under the system's temp folder, whatever TMPDIR is, and makes the
// path that it was given a symbolic link to it. A cleaner may remove the socket, so Hero keeps a hard link to it.
import { link, lstat, mkdir, readlink, realpath, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf, HeroError } from '../../domain/errors.js';

export const listenPathIn = (dir: string) => join(dir, 'codex.sock');
const hardLinkIn = (dir: string) => join(dir, 'codex.sock.link');

/** Nothing can connect to the server any more, whether or not it still runs. */
export class SocketGone extends HeroError {
  constructor(cause?: unknown) {
    super('unavailable', 'Hero cannot reach Codex, whose socket is gone. Try again in a moment.', { cause });
  }
}

/**
 * The server's socket, put back if it was removed. The path is Codex's own, which is short enough to connect to
 * however deep `dir` is, and is the one that the TUI knows.
 */
export async function socketOf(dir: string): Promise<string> {
  try {
    const socket = await realpath(listenPathIn(dir)).catch(() => putBack(dir));
    await assertPrivate(dirname(socket));
    // This fails if the link is there already, or if the two folders are on different filesystems.
    await link(socket, hardLinkIn(dir)).catch(() => {});
    return socket;
  } catch (cause) {
    throw new SocketGone(cause);
  }
}

/** Removes what an earlier server left in the session's folder. */
export async function forgetSocket(dir: string): Promise<void> {
  for (const path of [listenPathIn(dir), hardLinkIn(dir)]) await rm(path, { force: true });
}

async function putBack(dir: string): Promise<string> {
  const socket = await readlink(listenPathIn(dir));
  await mkdir(dirname(socket), { recursive: true, mode: 0o700 });
  await assertPrivate(dirname(socket));
  await link(hardLinkIn(dir), socket).catch((error: unknown) => {
    if (codeOf(error) !== 'EEXIST') throw error;
  });
  return socket;
}

/** Once a cleaner has removed the folder, any user can make one of that name. */
async function assertPrivate(folder: string): Promise<void> {
  const found = await lstat(folder);
  if (found.isDirectory() && found.uid === process.getuid?.() && !(found.mode & 0o022)) return;
  throw new Error(`Other users can write to ${folder}.`);
}
