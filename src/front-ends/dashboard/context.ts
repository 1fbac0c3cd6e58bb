import { randomUUID } from 'node:crypto';
import type { Hono } from 'hono';
import type { Caller, FrontEndContext } from '../../api/engine.js';
import { LOCAL_USER } from '../../domain/actor.js';
import type { PersonalOverview } from '../../domain/personal.js';
import type { SlackHealth } from './views.js';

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
