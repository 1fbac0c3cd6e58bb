import { randomUUID } from 'node:crypto';
import type { Hono } from 'hono';
import { requestInWords } from '../../api/describe.js';
import type { Caller, FrontEndContext, SessionInfo } from '../../api/engine.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { PersonalOverview } from '../../domain/personal.js';
import { isLive, type SessionId, sessionData } from '../../domain/session.js';
import type { OverviewView, SessionView, SlackHealth } from './views.js';

export interface DashboardContext extends FrontEndContext {
  /** Nothing when no Slack app is set up. */
  slackHealth(): SlackHealth | undefined;
  personalOverview(): Promise<PersonalOverview>;
}

/** Adds routes. Those under `/api/` are reached only by a browser that is signed in. */
export type Routes = (app: Hono, context: DashboardContext) => void;

/** A browser that sends a command again gives the same `key`, so that it takes effect once. */
export function operator(key: string = randomUUID()): Caller {
  return { actor: { via: 'dashboard', id: LOCAL_USER }, traceId: `dashboard:${key}` };
}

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
