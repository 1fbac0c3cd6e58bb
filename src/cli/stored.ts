import { existsSync } from 'node:fs';
import { heroPaths } from '../config/paths.js';
import { LOCAL_USER } from '../domain/actor.js';
import { HeroError } from '../domain/errors.js';
import type { Session } from '../domain/session.js';
import { findSession } from '../engine/commands/dispatcher.js';
import { Store } from '../engine/store.js';
import { storageError } from '../store/database.js';

const LOCAL_CALLER = { actor: { via: 'cli', id: LOCAL_USER }, trail: '' } as const;

/** Opens the database itself, for the commands that have to work while the daemon is down. */
export async function withStore<Result>(work: (store: Store) => Result | Promise<Result>): Promise<Result> {
  const { database } = heroPaths(process.env);
  if (!existsSync(database)) {
    throw new HeroError(
      'not_found',
      `There is no ${database}. Start Hero once, or set HERO_HOME to its folder.`,
    );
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
