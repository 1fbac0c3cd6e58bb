import { readFile } from 'node:fs/promises';
import { type Logger, LogLevel, WebClient } from '@slack/web-api';
import { z } from 'zod';
import type { SlackSettings } from '../../config/settings.js';
import { type Finding, messageWithCause } from '../../domain/errors.js';
import { fixForNetwork } from './api.js';

const TIMEOUT_MS = 10_000;
const REFUSAL = z.object({ data: z.object({ error: z.string() }) });
const BAD_TOKEN = /auth|token|account_inactive|missing_scope/;

const MANIFEST_FILE = new URL('../../../slack-manifest.json', import.meta.url);
const MANIFEST = z.object({ oauth_config: z.object({ scopes: z.object({ bot: z.array(z.string()) }) }) });

/** What Hero does without, in an app that lacks these scopes. */
const OPTIONAL_SCOPES = new Map([
  ['mpim:history', 'replies in group DMs are not heard'],
  ['mpim:read', 'sessions cannot be started in group DMs'],
  ['users:read', 'people are shown by their member ids, and their time zones are not known'],
]);

/** Each failure becomes a finding, so the client's own log would only say it twice. */
const SILENT: Logger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

/** Asks Slack about both tokens, once each. A refusal or an outage is a finding, never an error. */
export async function checkCredentials(
  slack: SlackSettings,
  apiUrl: string,
  timeoutMs = TIMEOUT_MS,
): Promise<Finding[]> {
  const findings = await Promise.all([
    checkBotToken(slack.botToken, apiUrl, timeoutMs),
    checkAppToken(slack.appToken, apiUrl, timeoutMs),
  ]);
  return findings.flat();
}

export async function checkBotToken(
  token: string,
  apiUrl: string,
  timeoutMs = TIMEOUT_MS,
): Promise<Finding[]> {
  const subject = 'Slack bot token';
  const required = MANIFEST.parse(await readManifest()).oauth_config.scopes.bot;
  try {
    const { user, team, response_metadata } = await client(token, apiUrl, timeoutMs).auth.test();
    return [
      { level: 'ok', subject, detail: `Signed in as @${user} in ${team}.` },
      ...scopeFindings(required, response_metadata?.scopes),
    ];
  } catch (error) {
    const fix =
      'Copy the Bot User OAuth Token from "OAuth & Permissions" in the app\'s settings into SLACK_BOT_TOKEN.';
    return [failure(subject, error, apiUrl, fix)];
  }
}

export async function checkAppToken(
  token: string,
  apiUrl: string,
  timeoutMs = TIMEOUT_MS,
): Promise<Finding[]> {
  const subject = 'Slack app token';
  try {
    // The address is never connected to, so this takes no events from a running daemon.
    await client(token, apiUrl, timeoutMs).apps.connections.open();
    return [{ level: 'ok', subject, detail: 'It can open a Socket Mode connection.' }];
  } catch (error) {
    const fix =
      'Under "Basic Information" in the app\'s settings, generate an app-level token with the scope connections:write, and put it in SLACK_APP_TOKEN.';
    return [failure(subject, error, apiUrl, fix)];
  }
}

function client(token: string, slackApiUrl: string, timeout: number): WebClient {
  return new WebClient(token, {
    slackApiUrl,
    timeout,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logger: SILENT,
  });
}

function scopeFindings(required: string[], granted: string[] | undefined): Finding[] {
  const subject = 'Slack scopes';
  if (!granted) {
    const fix = 'Compare "OAuth & Permissions" in the app\'s settings with slack-manifest.json.';
    return [{ level: 'warning', subject, detail: 'Slack did not say which scopes the token has.', fix }];
  }

  const missing = required.filter((scope) => !granted.includes(scope));
  if (missing.length === 0) return [{ level: 'ok', subject, detail: `All ${required.length} are granted.` }];
  return missing.map((scope) => {
    const loss = OPTIONAL_SCOPES.get(scope);
    return {
      level: loss ? 'warning' : 'problem',
      subject,
      detail: `The bot token lacks ${scope}${loss ? `, so ${loss}` : ''}.`,
      fix: loss
        ? 'Paste slack-manifest.json under "App Manifest" in the app\'s settings, then reinstall the app.'
        : `Add ${scope} under "OAuth & Permissions" in the app's settings, then reinstall the app.`,
    };
  });
}

function failure(subject: string, error: unknown, apiUrl: string, tokenFix: string): Finding {
  const code = REFUSAL.safeParse(error).data?.data.error;
  if (code && BAD_TOKEN.test(code)) {
    return { level: 'problem', subject, detail: `Slack refused it (${code}).`, fix: tokenFix };
  }
  const reason = code ?? messageWithCause(error);
  return {
    level: 'problem',
    subject,
    detail: `It could not be checked at ${new URL(apiUrl).host}: ${reason}`,
    fix:
      fixForNetwork(reason) ??
      'Check the network, HTTPS_PROXY if it needs a proxy, and SLACK_API_URL if that is set. Then try again.',
  };
}

async function readManifest(): Promise<unknown> {
  return JSON.parse(await readFile(MANIFEST_FILE, 'utf8'));
}

/** Opens Slack's "Create an app" page with Hero's manifest filled in. */
export async function createAppLink(): Promise<string> {
  // Terminals end a link at these characters, which encodeURIComponent leaves as they are.
  const manifest = encodeURIComponent(JSON.stringify(await readManifest())).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16)}`,
  );
  return `https://api.slack.com/apps?new_app=1&manifest_json=${manifest}`;
}
