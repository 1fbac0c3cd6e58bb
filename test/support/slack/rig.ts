import { App, LogLevel, SocketModeReceiver } from '@slack/bolt';
import { WebClient } from '@slack/web-api';
import { onTestFinished } from 'vitest';
import { startSlack } from './index.js';

const quiet = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

/** For the stand-in's own tests: a fresh one, with real clients that never retry. */
export async function rig(options) {
  const slack = await startSlack(options);
  const apps = [];
  onTestFinished(async () => {
    await Promise.all(apps.map((app) => app.stop()));
    await slack.close();
  });
  const base = { slackApiUrl: slack.url, logger: quiet };
  const clientOptions = { ...base, retryConfig: { retries: 0 }, rejectRateLimitedCalls: true };
  const clientFor = (token) => new WebClient(token, clientOptions);

  /** Connects real Bolt. `events` collects all that it hears, its own echoes included. */
  async function connect(socketOptions = {}) {
    const installerOptions = { clientOptions: { ...base } };
    const receiver = new SocketModeReceiver({
      appToken: slack.appToken,
      logger: quiet,
      installerOptions,
      ...socketOptions,
    });
    const app = new App({ token: slack.botToken, receiver, clientOptions, logger: quiet, ignoreSelf: false });
    const events = [];
    app.event(/.*/, async ({ event }) => void events.push(event));
    apps.push(app);
    await app.start();
    return { app, events, receiver };
  }

  return { slack, channel: slack.channel, bot: clientFor(slack.botToken), clientFor, connect };
}

/** The Slack error code of a call, or `ok`. */
export const outcome = (call) =>
  call.then(
    () => 'ok',
    (error) => error.data?.error ?? error.code,
  );
