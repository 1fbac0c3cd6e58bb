// Linux can only protect a path that exists. Left to themselves the sandboxes create empty files, which git
// would add and which would pass for settings. Hero creates empty folders, which git does not see.

import { lstatSync, readdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { AGENT_SETTINGS, type SandboxPolicy } from './walls.js';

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

export async function createMountPoints(walls: SandboxPolicy): Promise<void> {
  const { scratch, shelf, attachments } = walls.folders;
  for (const folder of [scratch, shelf, attachments]) await mkdir(folder, { recursive: true, mode: 0o700 });
  if (process.platform !== 'linux') return;

  for (const path of walls.frozen) {
    await mkdir(path, { recursive: true }).catch((error: unknown) => {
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
