import { workFolders } from '../config/paths.js';
import type { Paths } from '../config/settings.js';
import { HeroError, messageOf } from '../domain/errors.js';
import { founderOf } from '../domain/family.js';
import { isWithin } from '../domain/folders.js';
import { isLive } from '../domain/lifecycle.js';
import { isMirror, type Session } from '../domain/session.js';
import type { Store } from '../store/store.js';
import { createWorktree, worktreeBranch } from '../workspace/worktree.js';
import type { SessionRecord } from './record.js';

/** A new session with the place that it will work in. Its worktree is made at its launch, which a restart repeats. */
export function withCheckout(session: Session, store: Store, paths: Paths): Session {
  if (!session.worktree) return isShared(session, store) ? { ...session, sharesCheckout: true } : session;
  return { ...session, cwd: workFolders(paths, session.id).worktree, branch: worktreeBranch(session.id) };
}

/** Before each launch. */
export async function prepareCheckout(record: SessionRecord): Promise<void> {
  const { id, cwd, worktree, state, sharesCheckout = false } = record.session;
  if (state === 'recovering' && sharesCheckout !== isShared(record.session, record.store))
    record.change({ sharesCheckout: !sharesCheckout });
  if (!worktree || worktree.gitDir) return;

  const gitDir = await createWorktree(cwd, worktreeBranch(id), worktree).catch((cause: unknown) => {
    throw new HeroError('unavailable', `Hero could not make the worktree. ${messageOf(cause)}`, { cause });
  });
  record.update({ worktree: { ...worktree, gitDir } });
}

/** A worker shares its parent's folder on purpose. */
function isShared(session: Session, store: Store): boolean {
  const familyOf = (each: Session) => founderOf(each, store.sessions);
  const isAtWork = (each: Session) => isLive(each.state) || (isMirror(each) && each.turnId !== undefined);
  // One that began as a local session may work in a subfolder.
  const overlaps = ({ cwd, repo }: Session) =>
    cwd === session.cwd ||
    (repo === session.repo && (isWithin(cwd, session.cwd) || isWithin(session.cwd, cwd)));
  return store.sessions
    .current()
    .some((other) => overlaps(other) && isAtWork(other) && familyOf(other) !== familyOf(session));
}
