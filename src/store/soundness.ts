import { execFile } from 'node:child_process';
import { existsSync, rmSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { NODE } from '../config/installation.js';
import type { HeroError } from '../domain/errors.js';
import { corruptDatabase, type Database } from './database.js';

/** A check reads the whole file. Up to this size it takes about a tenth of a second. */
const CHECKED_FIRST_BYTES = 32 * 1024 * 1024;

/** While this file exists, the database is checked before the daemon starts, whatever its size. */
export const suspectFile = (database: string): string => `${database}-suspect`;

/**
 * Throws if a small database is corrupt. A large one would hold up the start, so another process checks it, and
 * the promise resolves only if it is corrupt.
 */
export function checkAtStart(db: Database, signal: AbortSignal): Promise<HeroError> {
  const { path } = db;
  if (statSync(path).size <= CHECKED_FIRST_BYTES || existsSync(suspectFile(path))) {
    db.assertSound();
    rmSync(suspectFile(path), { force: true });
    return new Promise(() => {});
  }

  return new Promise((resolve) => {
    void checkInBackground(path, signal).then(
      (verdict) => verdict === 'corrupt' && resolve(corruptDatabase(path)),
    );
  });
}

/** Has another process read the whole file. `unknown`: that process failed. */
export function checkInBackground(
  path: string,
  signal?: AbortSignal,
): Promise<'sound' | 'corrupt' | 'unknown'> {
  const program = fileURLToPath(new URL('soundness-check.js', import.meta.url));
  return new Promise((resolve) => {
    execFile(NODE, [program, path], { env: {}, signal }, (error) =>
      resolve(existsSync(suspectFile(path)) ? 'corrupt' : error ? 'unknown' : 'sound'),
    );
  });
}
