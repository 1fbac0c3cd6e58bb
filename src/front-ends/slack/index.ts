import type { Logger } from 'pino';
import type { Gateway } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';
import type { SessionId } from '../../domain/session.js';
import type { Store } from '../../engine/store.js';
import { SlackApi } from './api.js';
import type { SlackContext } from './context.js';
import { checkBotToken, checkCredentials } from './credentials.js';
import { backlogInWords, SlackDelivery } from './delivery.js';
import { listen } from './receive/listener.js';

/** Someone is waiting for `doctor`, and most of all when Slack is not answering. */
const CHECK_TIMEOUT_MS = 4000;

export interface SlackOptions {
  /** The tokens and the API's address are read once, at the start. */
  settings(): Settings;
  store: Store;
  gateway: Gateway;
  runtimes: SlackContext['runtimes'];
  log: Logger;
  /** What the admins should hear of at once. */
  alerts: Finding[];
}

export interface SlackFrontEnd {
  stop(): Promise<void>;
  findings(): Promise<Finding[]>;
  /** The connection and the queue, without asking Slack. */
  health(): { connection?: Finding; waiting: number; oldestAgeMs: number };
  settingsChanged(): void;
  /** One line on what Slack does not have yet, of one session or of all. Nothing if it is up to date. */
  backlog(sessionId?: SessionId): string | undefined;
}

/** Returns at once, and connects in the background for as long as it takes. Slack's tokens must be set. */
export function startSlack(options: SlackOptions): SlackFrontEnd {
  const { store, log } = options;
  const { slack, slackApiUrl: apiUrl, slackRateScale: rateScale } = options.settings();
  if (!slack) throw new HeroError('invalid_settings', 'Slack has no tokens. Run `hero setup`.');

  const api = new SlackApi({ botToken: slack.botToken, apiUrl, rateScale });
  const delivery = new SlackDelivery({ store, api, log });
  delivery.start();
  const listener = listen({
    ...options,
    api,
    appToken: slack.appToken,
    awaitsRoot: (channel) => delivery.awaitsRoot(channel),
  });
  checkBotToken(slack.botToken, apiUrl).then(
    (findings) => warnOf(findings, log),
    (error: unknown) => log.warn(`Could not check the Slack bot token: ${messageOf(error)}`),
  );

  return {
    async stop() {
      await listener.stop();
      await delivery.stop();
    },
    async findings() {
      const credentials = await checkCredentials(slack, apiUrl, CHECK_TIMEOUT_MS);
      return [...listener.findings(), ...credentials, ...delivery.findings()];
    },
    health() {
      const { count: waiting, oldestAgeMs } = delivery.backlog();
      return { connection: listener.findings()[0], waiting, oldestAgeMs };
    },
    settingsChanged: listener.settingsChanged,
    backlog: (sessionId) => backlogInWords(delivery.backlog(sessionId)),
  };
}

function warnOf(findings: Finding[], log: Logger): void {
  for (const finding of findings) {
    if (finding.level !== 'ok') log.warn(`${finding.subject}: ${finding.detail} ${finding.fix}`);
  }
}
