import { randomUUID } from 'node:crypto';
import type { Hono } from 'hono';
import { needInWords, needsPerson } from '../../api/describe.js';
import type { Caller, FrontEndContext, SessionInfo } from '../../api/engine.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { PersonalOverview } from '../../domain/personal.js';
import { isLive, sessionData } from '../../domain/session.js';
import type { SessionView, SlackHealth } from './views.js';

export interface DashboardContext extends FrontEndContext {
  /** Nothing when no Slack app is set up. */
  slackHealth(): SlackHealth | undefined;
  threadUrl(session: SessionInfo): string | undefined;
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
  return {
    ...sessionData(session),
    needs: needsPerson(session, open !== undefined) ? needInWords(session, open?.request) : undefined,
    heartbeatAt: isLive(session.state) && !session.machine ? heartbeatAt : undefined,
  };
}

export async function viewsOf(
  { engine }: DashboardContext,
  filter: { archived?: boolean },
): Promise<SessionView[]> {
  const { heartbeatAt } = await engine.read('figures');
  return (await engine.read('sessions', filter)).map((session) => viewOf(session, heartbeatAt));
}
