import { randomUUID } from 'node:crypto';
import type { Hono } from 'hono';
import type { Logger } from 'pino';
import type { Caller, Gateway } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import { LOCAL_USER } from '../../domain/actor.js';
import type { Finding } from '../../domain/finding.js';
import type { Store } from '../../engine/store.js';
import type { PaneHost } from '../../host/tmux/panes.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import type { SlackHealth } from './views.js';

/** What the dashboard is handed. It reads the store, and acts only through the gateway. */
export interface DashboardContext {
  store: Store;
  gateway: Gateway;
  tmux: PaneHost;
  runtimes: ReadonlyMap<string, Runtime>;
  log: Logger;
  settings(): Settings;
  heartbeatAt(): number | undefined;
  /** Nothing when no Slack app is set up. */
  slackHealth(): SlackHealth | undefined;
  /** Nothing while the personal channel is off. */
  personalHealth(): Finding | undefined;
}

/** Adds routes. Those under `/api/` are reached only by a browser that is signed in. */
export type Routes = (app: Hono, context: DashboardContext) => void;

/** A browser that sends a command again gives the same `key`, so that it takes effect once. */
export function operator(key: string = randomUUID()): Caller {
  return { actor: { via: 'dashboard', id: LOCAL_USER }, trail: `dashboard:${key}` };
}
