import type { FrontEndContext } from '../../api/engine.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { SlackApi } from './api.js';
import { ifQuick } from './context.js';
import { checkBotToken, checkCredentials } from './credentials.js';
import { backlogInWords, SlackDelivery } from './delivery.js';
import { listen } from './receive/listener.js';
import { SlackTables } from './tables.js';

/** Someone is waiting for `doctor`, and most of all when Slack is not answering. */
const CHECK_TIMEOUT_MS = 4000;

/** The tokens and the API's address are read once, at the start. */
interface SlackOptions extends FrontEndContext {
  /** What the admins should hear of at once. */
  alerts: Finding[];
  /** Whether another front end has taken the message with this trace id, and answers it. */
  isTakenElsewhere(traceId: string): boolean;
}

export interface SlackFrontEnd {
  stop(): Promise<void>;
  findings(): Promise<Finding[]>;
  /** The connection and the queue, without asking Slack. */
  health(): { connection?: Finding; waiting: number; oldestAgeMs: number };
  settingsChanged(): void;
  machinesChanged(): void;
  /** One line on what Slack does not have yet, of one session or of all. Nothing if it is up to date. */
  backlog(sessionId?: SessionId): string | undefined;
  /** Where links to the workspace's messages begin. A list is worth more than its links, so this does not wait for a Slack that is down. */
  workspaceUrl(): Promise<string | undefined>;
  mayRead(user: string, channel: string): Promise<boolean>;
  tryLive(user: string): Promise<Finding[]>;
  timeZoneOf(user: string): Promise<string | undefined>;
  tell(user: string, text: string): Promise<void>;
}

/** Connects in the background for as long as it takes. Slack's tokens must be set. */
export async function startSlack(options: SlackOptions): Promise<SlackFrontEnd> {
  const { engine, db, log } = options;
  const { slack, slackApiUrl: apiUrl, slackRateScale: rateScale } = options.settings();
  if (!slack) throw new HeroError('invalid_settings', 'Slack has no tokens. Run `hero setup`.');

  const api = new SlackApi({ botToken: slack.botToken, apiUrl, rateScale });
  const context = { ...options, api, tables: new SlackTables(db), about: await engine.read('about') };
  const delivery = new SlackDelivery(context);
  delivery.start();
  const listener = listen({
    ...context,
    appToken: slack.appToken,
    awaitsRoot: (channel) => delivery.awaitsRoot(channel),
  });
  checkBotToken(slack.botToken, apiUrl).then(
    (findings) => {
      for (const each of findings)
        if (each.level !== 'ok') log.warn(`${each.subject}: ${each.detail} ${each.fix}`);
    },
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
    machinesChanged: listener.machinesChanged,
    backlog: (sessionId) => backlogInWords(delivery.backlog(sessionId)),
    tryLive: listener.tryLive,
    timeZoneOf: async (user) => (await listener.people.get(user))?.timeZone,
    tell: listener.tell,
    workspaceUrl: () => ifQuick(listener.botUser.workspaceUrl().catch(() => undefined)),
    mayRead: (user, channel) => listener.people.mayRead(user, channel),
  };
}
