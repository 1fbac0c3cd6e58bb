import { requestInWords } from '../../api/describe.js';
import { HeroError } from '../../domain/errors.js';
import type { Session, SessionId } from '../../domain/session.js';
import { isLive } from '../../domain/session.js';
import { askingSessions } from '../../engine/journal/figures.js';
import type { DashboardContext } from './context.js';
import type { OverviewView, SessionView } from './views.js';

export function sessionOf({ store }: DashboardContext, id: string): Session {
  const session = store.sessions.get(id.trim().toLowerCase());
  if (session) return session;
  throw new HeroError('not_found', `There is no session \`${id.slice(0, 40)}\`.`);
}

export function viewsOf({ store, heartbeatAt }: DashboardContext, sessions: Session[]): SessionView[] {
  const asking = new Set(askingSessions(store));

  function needs({ id, state, reason }: Session): string | undefined {
    const open = asking.has(id) && store.requests.open(id)[0];
    if (open) return `Waits for ${requestInWords(open.request)}`;
    return state === 'error' ? (reason ?? 'It failed.') : undefined;
  }

  return sessions.map((session) => ({
    ...session,
    needs: needs(session),
    heartbeatAt: isLive(session.state) ? heartbeatAt() : undefined,
  }));
}

/** Those that need a person, then the live ones, then the rest. A family stands where its first member would. */
export function inOrder(sessions: SessionView[]): OverviewView['sessions'] {
  const rank = ({ needs, state }: SessionView): number => (needs ? 0 : isLive(state) ? 1 : 2);
  // Live rows go by their start, so that they do not change places under the pointer.
  const time = (session: SessionView): number =>
    isLive(session.state) ? session.createdAt : session.activeAt;
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const children = new Map<SessionId | undefined, Set<SessionView>>();

  for (const session of sessions.toSorted((a, b) => rank(a) - rank(b) || time(b) - time(a))) {
    for (let member: SessionView | undefined = session; member; ) {
      const parent: SessionView | undefined = byId.get(member.parentId ?? '');
      children.set(parent?.id, (children.get(parent?.id) ?? new Set<SessionView>()).add(member));
      member = parent;
    }
  }

  const below = (id: SessionId | undefined, depth: number): OverviewView['sessions'] =>
    [...(children.get(id) ?? [])].flatMap((session) => [
      { ...session, depth },
      ...below(session.id, depth + 1),
    ]);
  return below(undefined, 0);
}
