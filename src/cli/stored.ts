import { existsSync } from 'node:fs';
import { heroPaths } from '../config/paths.js';
import { LOCAL_USER } from '../domain/actor.js';
import { HeroError } from '../domain/errors.js';
import type { Session } from '../domain/session.js';
import { findSession } from '../engine/commands/dispatcher.js';
import { Store } from '../engine/store.js';
import { needsMigration, storageError, tryLock } from '../store/database.js';

const OLDER_DAEMON =
  'An older Hero is running, and this one would have to upgrade its database. Restart Hero first: its sessions keep running.';
const LOCAL_CALLER = { actor: { via: 'cli', id: LOCAL_USER }, traceId: '' } as const;

/** Opens the database itself, for the commands that have to work while the daemon is down. */
export async function withStore<Result>(
  work: (store: Store) => Result | Promise<Result>,
  { holdsLock = false } = {},
): Promise<Result> {
  const { database, lock } = heroPaths(process.env);
  if (!existsSync(database)) {
    throw new HeroError(
      'not_found',
      `There is no ${database}. Start Hero once, or set HERO_HOME to its folder.`,
    );
  }
  // Opening the database would migrate it under an older daemon.
  if (!holdsLock && needsMigration(database)) {
    const unlock = tryLock(lock);
    if (!unlock) throw new HeroError('unavailable', OLDER_DAEMON);
    unlock();
  }
  const store = new Store(database);
  try {
    return await work(store);
  } catch (error) {
    throw storageError(error, database) ?? error;
  } finally {
    store.close();
  }
}

export function storedSession(store: Store, name: string): Session {
  return findSession(store, name, LOCAL_CALLER);
}
