import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { SandboxPolicy } from './walls.js';

/** Claude Code replaces this file every few moments, so a warning would be on every thread. */
const ALWAYS_CHANGING = '.claude.json';

/** Which file or folder each protected path was when a sandbox was built: its inode, or 0 if there was none. */
export type ProtectedInodes = Record<string, number>;

export async function inodesOfProtected(walls: SandboxPolicy): Promise<ProtectedInodes> {
  const paths = [...walls.hidden, ...walls.frozen].filter((path) => basename(path) !== ALWAYS_CHANGING);
  return Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await inodeOf(path)])));
}

/** A Linux mount covers a file, not a name. One that is created or replaced later, from outside, is not covered. */
export async function uncovered(shields: ProtectedInodes): Promise<string[]> {
  const paths = Object.keys(shields);
  const now = await Promise.all(paths.map(inodeOf));
  return paths.filter((path, index) => now[index] !== 0 && now[index] !== shields[path]);
}

async function inodeOf(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.ino ?? 0;
}
