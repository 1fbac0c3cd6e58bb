import { once } from 'node:events';
import { lstatSync, type Stats } from 'node:fs';
import { access, lstat, mkdir } from 'node:fs/promises';
import { connect } from 'node:net';
import { succeeds } from '../domain/async.js';
import { HeroError } from '../domain/errors.js';

const CONNECT_MS = 2000;

/** Also after a cleaner has removed it from /tmp, where another user could then take its name. */
export async function createSocketFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (!isOwnFolder(await lstat(folder))) throw notPrivate(folder);
}

export function requirePrivate(folder: string): void {
  const found = lstatSync(folder, { throwIfNoEntry: false });
  if (found && (!isOwnFolder(found) || found.mode & 0o077)) throw notPrivate(folder);
}

function isOwnFolder(found: Stats): boolean {
  return found.isDirectory() && found.uid === process.getuid?.();
}

function notPrivate(folder: string): HeroError {
  return new HeroError(
    'invalid_settings',
    `Hero's sockets belong in ${folder}, but that is not a folder that only you can open. Remove it, or set HERO_HOME to a shorter path.`,
  );
}

/** Not by `stat`: right after a socket's stat, Node 20 loads packages behind a symlink as empty. */
export function socketExists(path: string): Promise<boolean> {
  return succeeds(access(path));
}

export async function acceptsConnections(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_MS) });
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
