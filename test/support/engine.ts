import { pino } from 'pino';
import { localEngine } from '../../src/engine/engine.js';
import { SlackTables } from '../../src/front-ends/slack/tables.js';

/** The real engine's reading side on `store`. A test plays the rest: `run` stands in for the dispatcher. */
export function engineOn(store, run = undefined, settings = {}) {
  const services = { store, runtimes: new Map(), settings: () => ({ repos: [], ...settings }) };
  return localEngine({ services, dispatcher: { run, fullDiskVerbs: [] }, heartbeatAt: () => undefined });
}

/** What the parts of the Slack front end are handed, apart from Slack's API. */
export function slackContextOn(store, { run = undefined, log = pino({ level: 'silent' }), settings = {} }) {
  return {
    engine: engineOn(store, run, settings),
    about: { runtimes: [], fullDiskVerbs: [] },
    db: store.db,
    tables: new SlackTables(store.db),
    redact: store.redact,
    settings: () => settings,
    log,
  };
}
