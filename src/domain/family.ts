import type { Session, SessionId } from './session.js';

export type SessionLookup = (id: SessionId) => Session | undefined;

/** The session, its parent, and so on up. */
export function lineageOf(session: Session, find: SessionLookup): Session[] {
  const parent = session.parentId ? find(session.parentId) : undefined;
  return [session, ...(parent ? lineageOf(parent, find) : [])];
}

/** Its workers, their workers, and so on down. */
export function descendantsOf(id: SessionId, sessions: Session[]): Session[] {
  return sessions
    .filter(({ parentId }) => parentId === id)
    .flatMap((worker) => [worker, ...descendantsOf(worker.id, sessions)]);
}

/** The id at the top of its family: that of the first session, or of the outside bridge that started that. */
export function founderOf(session: Session, find: SessionLookup): string {
  const { id, startedBy } = lineageOf(session, find).at(-1) ?? session;
  return startedBy ?? id;
}
