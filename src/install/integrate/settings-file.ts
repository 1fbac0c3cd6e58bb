import { lstat, mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { lock } from 'proper-lockfile';
import writeFileAtomic from 'write-file-atomic';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';

/** Claude Code's file holds some history, and reaches a few megabytes. */
const MAX_BYTES = 64 * 1024 * 1024;

export function leftAlone(file: string, why: string, cause?: unknown): HeroError {
  return new HeroError('invalid_settings', `${file} was left alone: ${why}`, { cause });
}

/** Another program's settings file, BOM included; nothing if there is none. */
export async function readSettingsFile(file: string): Promise<string | undefined> {
  try {
    const stats = await lstat(file);
    if (!stats.isFile())
      throw new Error(stats.isSymbolicLink() ? 'it is a link' : 'it is not a regular file');
    if (stats.size > MAX_BYTES) throw new Error('it is larger than 64 MB');
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(file));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw leftAlone(file, `${messageOf(error)}. Edit it by hand; docs/integrate.md shows the entry.`, error);
  }
}

/** Runs `work` while holding `<file>.lock`, which is also how Claude Code guards its own writes. */
export async function whileLocked<Result>(file: string, work: () => Promise<Result>): Promise<Result> {
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const retries = { retries: 200, minTimeout: 20, maxTimeout: 100 };
    const release = await lock(file, { realpath: false, retries });
    return await work().finally(release);
  } catch (error) {
    throw error instanceof HeroError ? error : leftAlone(file, `${messageOf(error)}.`, error);
  }
}

/** An existing file keeps its mode and owner. */
export function writeSettingsFile(file: string, text: string, isNew: boolean): Promise<void> {
  return writeFileAtomic(file, text, isNew ? { mode: 0o600 } : {});
}
