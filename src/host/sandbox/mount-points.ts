// Linux can only protect a path that exists. Left to themselves the sandboxes create empty files, which git
// would add and which would pass for settings. Hero creates empty folders, which git does not see.

import { lstatSync, readdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { mkdir, stat, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { codeOf } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { CHECKOUT_STATE, OWN_CONFIG } from './git-access.js';
import { AGENT_SETTINGS, type SandboxPolicy } from './policy.js';

/** The empty, read-only files that sandbox-runtime keeps in its working folder while a command runs. */
export const PLACEHOLDERS = [
  '.bash_profile',
  '.bashrc',
  '.gitconfig',
  '.gitmodules',
  '.idea',
  '.mcp.json',
  '.profile',
  '.ripgreprc',
  '.vscode',
  '.zprofile',
  '.zshrc',
];

/** Claude Code and git replace these all the time, so a warning would be on every thread. */
const ALWAYS_CHANGING = ['.claude.json', 'backups', ...CHECKOUT_STATE];

export async function createMountPoints(policy: SandboxPolicy): Promise<void> {
  const { scratch, support, attachments } = policy.folders;
  for (const folder of [scratch, support, attachments, policy.cache])
    await mkdir(folder, { recursive: true, mode: 0o700 });
  if (process.platform !== 'linux') return;

  for (const path of policy.frozen) {
    // Git would stumble over a folder of that name. The empty file means nothing, and stays.
    const creating =
      basename(path) === OWN_CONFIG ? writeFile(path, '', { flag: 'wx' }) : mkdir(path, { recursive: true });
    await creating.catch((error: unknown) => {
      // What Hero cannot create, the session cannot either.
      if (!['EEXIST', 'EACCES', 'EROFS', 'ENOTDIR'].includes(codeOf(error) ?? '')) throw error;
    });
  }
}

/**
 * Removing a mount point opens it in every sandbox that uses it, so call this only when none does. It is
 * synchronous so that no launch can come between that check and the removal.
 */
export function removeMountPoints(cwd: string, heroFiles: string[]): void {
  // The agents' own sandboxes add more, which outlast a kill. One is `.git/config.lock`, which would block git.
  for (const name of PLACEHOLDERS) removePlaceholder(join(cwd, name));
  for (const folder of [join(cwd, '.claude'), join(cwd, '.git')]) {
    attempt(() => {
      if (!lstatSync(folder).isDirectory()) return;
      for (const name of readdirSync(folder)) removePlaceholder(join(folder, name));
    });
  }

  const folders = [
    ...['.claude/.cc-writes', ...AGENT_SETTINGS, '.agents', '.aws'].map((name) => join(cwd, name)),
    ...heroFiles.filter((file) => isWithin(file, cwd)),
  ];
  for (const folder of folders) attempt(() => rmdirSync(folder));
}

function removePlaceholder(file: string): void {
  attempt(() => {
    const found = lstatSync(file);
    if (found.isFile() && found.size === 0 && !(found.mode & 0o222)) unlinkSync(file);
  });
}

function attempt(remove: () => void): void {
  try {
    remove();
  } catch {
    // It is not there, or it is the user's own.
  }
}

/** Which file or folder each protected path was when a sandbox was built: its inode, or 0 if there was none. */
type ProtectedInodes = Record<string, number>;

export async function inodesOfProtected(policy: SandboxPolicy): Promise<ProtectedInodes> {
  const paths = [...policy.hidden, ...policy.frozen].filter(
    (path) => !ALWAYS_CHANGING.includes(basename(path)),
  );
  return Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await inodeOf(path)])));
}

/** A Linux mount covers a file, not a name. One that is created or replaced later, from outside, is not covered. */
export async function uncovered(recorded: ProtectedInodes): Promise<string[]> {
  const paths = Object.keys(recorded);
  const now = await Promise.all(paths.map(inodeOf));
  return paths.filter((path, index) => now[index] !== 0 && now[index] !== recorded[path]);
}

async function inodeOf(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.ino ?? 0;
}
