import { z } from 'zod';
import { requestInWords, stateInWords } from '../../api/describe.js';
import { HeroError } from '../../domain/errors.js';
import type { Session } from '../../domain/session.js';
import { reaches } from '../../policy/bridge.js';
import type { Context } from '../commands/command.js';
import type { Store } from '../store.js';

export const sessionField = z.string().describe('The id of a session, from tmux_list_sessions');

export function reachableSessions(store: Store, callerId: string): Session[] {
  return store.sessions.current().filter((each) => reaches(callerId, each, store.sessions));
}

/** The session in which the bridge runs, if it runs in one. */
export function ownSession({ store, caller }: Pick<Context, 'store' | 'caller'>): Session | undefined {
  return caller.sessionId ? store.sessions.get(caller.sessionId) : undefined;
}

export function assertNotOwn({ caller, session }: Context & { session: Session }, what: string): void {
  if (session.id !== caller.sessionId) return;
  throw new HeroError('not_allowed', `You cannot ${what} your own session. Name one of your workers.`);
}

/** A session as an agent sees it. It gets no request id, since it can answer none. */
export function summaryOf(store: Store, session: Session) {
  const [open] = store.requests.blocking(session.id);
  return {
    session: session.id,
    runtime: session.runtime,
    repo: session.repo,
    profile: session.profile,
    state: stateInWords(session),
    reason: session.reason,
    parent: session.parentId,
    waiting_for_a_person: open && requestInWords(open.request),
  };
}
