import type { Session, SessionId } from './session.js';

export interface SessionLookup {
  get(id: SessionId): Session | undefined;
}

/** The session, its parent, and so on up. */
export function lineageOf(session: Session, known: SessionLookup): Session[] {
  const parent = session.parentId ? known.get(session.parentId) : undefined;
  return [session, ...(parent ? lineageOf(parent, known) : [])];
}

/** Its workers, their workers, and so on down. */
export function descendantsOf(id: SessionId, sessions: Session[]): Session[] {
  return sessions
    .filter(({ parentId }) => parentId === id)
    .flatMap((worker) => [worker, ...descendantsOf(worker.id, sessions)]);
}

/** The id at the top of its family: that of the first session, or of the outside bridge that started that. */
export function founderOf(session: Session, known: SessionLookup): string {
  const { id, startedBy } = lineageOf(session, known).at(-1) ?? session;
  return startedBy ?? id;
}
