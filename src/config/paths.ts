import { existsSync, realpathSync } from 'node:fs';
import { chmod, mkdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { sha256 } from '../domain/digest.js';
import { HeroError, messageOf } from '../domain/errors.js';
import type { Paths } from './settings.js';
import { requirePrivate } from './sockets.js';
import { type Environment, expandPath, homeOf } from './user-folders.js';

/** macOS allows 103 bytes and Linux 107. */
const SOCKET_PATH_BYTES = 103;
const CONTROL_SOCKET = 'control.sock';
const DATABASE = 'hero.db';
const STICKY_BIT = 0o1000;

/** Where Hero keeps its state. It reads no settings file, so every command agrees from any folder. */
export function heroPaths(env: Environment): Paths {
  const chosen = env.HERO_HOME?.trim();
  const home = realPathSoFar(chosen ? expandPath(chosen, process.cwd(), env) : stateFolder(env));
  const sockets = socketFolder(home);
  return {
    home,
    database: join(home, DATABASE),
    lock: join(home, 'daemon.lock'),
    controlSocket: join(sockets, CONTROL_SOCKET),
    tmuxSocket: join(sockets, 'tmux.sock'),
    sessions: join(home, 'sessions'),
    work: join(home, 'work'),
  };
}

/** A session's own folders. It can read these, and write in `scratch` and in its workspace. */
export function workFolders(paths: Pick<Paths, 'work'>, sessionId: string) {
  const root = join(paths.work, sessionId);
  return {
    root,
    scratch: join(root, 'tmp'),
    /** What Hero prepares for the session's tools. Live sessions know the folder by this name. */
    support: join(root, 'shelf'),
    attachments: join(root, 'attachments'),
    worktree: join(root, 'tree'),
  };
}

/** Creates Hero's folders, and closes them to other users. */
export async function prepareHome(paths: Paths): Promise<void> {
  const sockets = dirname(paths.controlSocket);
  try {
    for (const folder of [paths.home, paths.sessions, paths.work]) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      const { uid, mode } = await stat(folder);
      if (uid !== process.getuid?.() || mode & STICKY_BIT) throw new Error('other users own or share it');
      await chmod(folder, 0o700);
    }
    await mkdir(sockets, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new HeroError(
      'invalid_settings',
      `Hero cannot keep its state in ${paths.home}: ${messageOf(cause)}. Set HERO_HOME to a folder of your own.`,
      { cause },
    );
  }
  requirePrivate(sockets);
}

/** The default home. Worktrees and `TMPDIR` are in it, and native builds break on a space in their paths. */
export function stateFolder(env: Environment, platform = process.platform): string {
  const user = homeOf(env);
  if (platform !== 'darwin') return resolve(user, env.XDG_STATE_HOME || '.local/state', 'hero');

  // Not XDG_STATE_HOME: programs that are started from the Dock lack it, and must find the same folder.
  const current = join(user, '.local', 'state', 'hero');
  // An installation that began here stays here. An empty folder does not displace one that is in use.
  const earlier = join(user, 'Library', 'Application Support', 'hero');
  const inUse = [earlier, current].find((folder) => existsSync(join(folder, DATABASE)));
  return inUse ?? (existsSync(earlier) ? earlier : current);
}

/** Follows links in the part that exists, so the answer is the same before and after the rest is created. */
export function realPathSoFar(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPathSoFar(dirname(path)), basename(path));
}

function socketFolder(home: string): string {
  if (Buffer.byteLength(join(home, CONTROL_SOCKET)) <= SOCKET_PATH_BYTES) return home;

  // Not TMPDIR: a service and a terminal have different ones, and must find the same socket.
  const digest = sha256(home).slice(0, 16);
  const folder = join(realPathSoFar('/tmp'), `hero-${process.getuid?.()}-${digest}`);
  requirePrivate(folder);
  return folder;
}
