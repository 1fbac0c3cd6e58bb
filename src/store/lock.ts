import { codeOf } from '../domain/errors.js';
import { connect } from './database.js';

/**
 * Takes a lock that the OS drops when the process dies, so it is never stale. Returns the function that
 * releases it, which the caller must keep, or nothing if another process holds the lock.
 */
export function tryLock(path: string, waitMs = 0): (() => void) | undefined {
  const db = connect(path, { timeout: waitMs });
  try {
    db.pragma('journal_mode = MEMORY');
    db.exec('BEGIN EXCLUSIVE');
    return () => db.close();
  } catch (error) {
    db.close();
    if (codeOf(error) === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
