import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Gateway } from '../../commands/gateway.js';
import type { Settings } from '../../config/settings.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { roleOf } from '../../policy/roles.js';
import type { Runtime } from '../../runtimes/runtime.js';
import { storageError } from '../../store/database.js';
import type { Store } from '../../store/store.js';
import type { SlackApi } from '../api.js';

/** What each part of the receiving side works with. */
export interface Receiving {
  settings(): Settings;
  store: Store;
  gateway: Gateway;
  runtimes: ReadonlyMap<string, Pick<Runtime, 'reads'>>;
  api: SlackApi;
  log: Logger;
  /** Aborts when the front end stops. */
  signal: AbortSignal;
}

/** For the few things that are done before the gateway is asked, and so cannot rely on its refusal. */
export function isListed(user: string, settings: Settings): boolean {
  return roleOf(user, settings) !== 'stranger';
}

/** Any failure, in words for the user. */
export function explained(error: unknown, { store, log }: Receiving): HeroError {
  const known = error instanceof HeroError ? error : storageError(error, store.path);
  if (known) return known;
  log.error({ err: error }, 'Failed to handle something from Slack');
  return new HeroError('internal', `Hero failed: ${messageOf(error)}. Try again, or run \`/hero doctor\`.`);
}

/** Slack waits 3 s for an acknowledgement, the way there and back included. */
const QUICK_MS = 1500;

/** The result of `work`, if it comes in time to go with the acknowledgement. */
export function ifQuick<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return Promise.race([work, delay(QUICK_MS, undefined, { ref: false })]);
}
