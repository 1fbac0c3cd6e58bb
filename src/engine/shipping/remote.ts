import type { Settings } from '../../config/settings.js';
import { findRepository } from '../../host/git/git.js';
import { knownRemoteIn, readSettings } from '../../host/git/settings.js';
import type { SessionRecord } from '../sessions/record.js';

/** Before a session's first launch, notes where it will push to. Nothing that it writes later can change that. */
export async function noteRemote(record: SessionRecord, { environment }: Settings): Promise<void> {
  const { state, cwd, parentId } = record.session;
  if (state !== 'creating' || record.bookkeeping.remote) return;
  // A worker's parent has been at work in the same folder.
  if (parentId)
    return record.updateBookkeeping({ remote: record.store.sessions.bookkeeping(parentId).remote });
  const repository = await findRepository(cwd);
  if (repository)
    record.updateBookkeeping({ remote: knownRemoteIn(await readSettings(repository, environment)) });
}
