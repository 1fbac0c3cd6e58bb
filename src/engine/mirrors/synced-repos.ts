import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { RepoSettings, Settings } from '../../config/settings.js';
import type { Store } from '../store.js';

const CURSOR = 'local-sync';

const startsSchema = z.array(z.object({ name: z.string(), path: z.string(), since: z.number() })).catch([]);

export interface SyncedRepo extends RepoSettings {
  /** When sync was switched on. Nothing older is shown. */
  since: number;
}

/** The repos that sync now. One that stops is forgotten, so what is said while it is off never shows. */
export function syncedRepos(store: Store, { slack, adminUsers, repos }: Settings): SyncedRepo[] {
  const known = startsSchema.parse(store.cursors.get(CURSOR));
  const synced = repos
    .filter((repo) => slack && adminUsers.length > 0 && repo.channel && repo.syncLocalSessions)
    .map((repo) => {
      const start = known.find(({ name, path }) => name === repo.name && path === repo.path);
      return { ...repo, since: start?.since ?? Date.now() };
    });
  const starts = startsSchema.parse(synced);
  if (!isDeepStrictEqual(starts, known)) store.cursors.set(CURSOR, starts);
  return synced;
}
