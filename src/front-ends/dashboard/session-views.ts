import { requestInWords } from '../../api/describe.js';
import type { SessionInfo } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { isLive, sessionData } from '../../domain/session.js';
import type { DashboardContext } from './context.js';
import type { OverviewView, SessionView } from './views.js';

export async function sessionOf({ engine }: DashboardContext, id: string): Promise<SessionInfo> {
  const [session] = await engine.read('sessions', { id: id.trim().toLowerCase() });
  if (session) return session;
  throw new HeroError('not_found', `There is no session \`${id.slice(0, 40)}\`.`);
}

export function viewOf(
  { requests: [open], waitingInputs, ...session }: SessionInfo,
  heartbeatAt?: number,
): SessionView {
  const failure = session.state === 'error' ? (session.reason ?? 'It failed.') : undefined;
  return {
    ...sessionData(session),
    needs: open ? `Waits for ${requestInWords(open.request)}` : failure,
    heartbeatAt: isLive(session.state) ? heartbeatAt : undefined,
  };
}

export async function viewsOf(
  { engine }: DashboardContext,
  filter: { archived?: boolean },
): Promise<SessionView[]> {
  const { heartbeatAt } = await engine.read('figures');
  return (await engine.read('sessions', filter)).map((session) => viewOf(session, heartbeatAt));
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
