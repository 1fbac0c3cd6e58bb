// Each sandbox has its own trouble with a folder that is open inside a hidden one. These are the ways round.

import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isWithin } from '../../domain/folders.js';
import type { PathRules } from './reach.js';

/** Someone may create these in Hero's state folder after it was listed. */
const LATE_NAMES = ['.env', 'hero.toml'];

/** `hidden`, with each folder that holds one of `openings` replaced by what stands beside the way to it. */
export async function hiddenAround(hidden: string[], openings: string[]): Promise<string[]> {
  const hasOpening = (folder: string) => openings.some((opening) => isWithin(opening, folder));
  const lists = hidden.map(async (path) => {
    if (!hasOpening(path)) return [path];
    const names = new Set([...(await readdir(path)), ...LATE_NAMES]);
    return [...names].map((name) => join(path, name)).filter((entry) => !hasOpening(entry));
  });
  return (await Promise.all(lists)).flat();
}

/**
 * sandbox-runtime's `denyRead`. On Linux it mounts a readable opening over the writable ones inside it, unless
 * those are hidden once more, which makes it open them again.
 */
export function denyReadOf({ hidden, readable, writable }: PathRules): string[] {
  if (process.platform !== 'linux') return hidden;
  const covers = readable.filter(
    (path) => !writable.includes(path) && hidden.some((folder) => isWithin(path, folder)),
  );
  return [...hidden, ...writable.filter((path) => covers.some((cover) => isWithin(path, cover)))];
}
