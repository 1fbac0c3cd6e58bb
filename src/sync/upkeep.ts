import { HERO } from '../domain/actor.js';
import { isMirror } from '../domain/session.js';
import { SessionRecord } from '../sessions/record.js';
import { beginEnd } from '../sessions/transitions.js';
import type { Store } from '../store/store.js';
import type { SyncedRepo } from './synced-repos.js';

/** Nobody ends the threads of local sessions, so they would fill every list. */
const QUIET_MS = 14 * 24 * 60 * 60 * 1000;

/** Ends the mirrors that have long been quiet, and those of repos that no longer sync. */
export function retireMirrors(store: Store, synced: SyncedRepo[], now = Date.now()): void {
  for (const { id, repo, activeAt } of store.sessions.inState('closed').filter(isMirror)) {
    const syncs = synced.some(({ name }) => name === repo);
    if (syncs && now - activeAt < QUIET_MS) continue;

    const record = new SessionRecord(store, id);
    store.transaction(() => {
      if (!syncs) record.tell('info', 'Local sessions no longer sync in this repo. Yours goes on by itself.');
      record.update({ mirror: 'retired' });
      beginEnd(record, { actor: HERO });
    });
  }
}
