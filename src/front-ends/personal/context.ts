import type { Logger } from 'pino';
import type { Caller, Gateway } from '../../api/engine.js';
import type { PersonalSettings } from '../../config/personal.js';
import type { Settings } from '../../config/settings.js';
import { LOCAL_USER } from '../../domain/actor.js';
import type { Store } from '../../engine/store.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import type { BackendClient } from './client.js';
import type { PersonalTables } from './tables.js';

export interface PersonalOptions {
  store: Store;
  gateway: Gateway;
  runtimes: ReadonlyMap<string, Runtime>;
  log: Logger;
  settings(): Settings;
}

/** What the steps of the channel share. */
export interface PersonalContext extends PersonalOptions, PersonalTables {
  personal(): PersonalSettings;
  backend(): BackendClient;
}

/** The account is that of whoever runs the daemon, and Hero acts for nobody else here. */
export function owner(trail: string): Caller {
  return { actor: { via: 'personal', id: LOCAL_USER }, trail };
}
