import { WebAPIRateLimitedError, WebAPIRequestError } from '@slack/web-api';
import { codeOf, messageOf } from '../../domain/errors.js';
import { slackErrorOf } from '../api.js';

export interface Failure {
  /**
   * - `limited`, `unreachable`: the call had no effect, and may work later.
   * - `lost`: it ended with no clear answer, and may have had its effect.
   * - `stalled`: it never ended, and may have its effect even now.
   * - `barred`: nothing can be sent here until a person acts.
   * - `rejected`: this one call will never work.
   */
  kind: 'limited' | 'unreachable' | 'lost' | 'stalled' | 'barred' | 'rejected';
  /** Slack's name for it, or the network's. */
  error: string;
}

const NEW_TOKEN = 'Reinstall the Slack app, run `npm run setup` with the new bot token, and restart Hero.';
const INVITE = 'Invite the bot to the channel with `/invite`, or end the session.';

/** What a person must do, for each error that bars a thread. */
const FIXES: [RegExp, string][] = [
  [/^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive)$/, NEW_TOKEN],
  [/^missing_scope$/, 'Update the app from slack-manifest.json and reinstall it.'],
  [/^(is_archived|channel_is_archived|is_inactive)$/, 'Unarchive the channel, or end the session.'],
  [/^(not_in_channel|channel_not_found)$/, INVITE],
  [
    /^(restricted_action.*|no_permission|access_denied|ekm_access_denied|team_access_not_granted|message_limit_exceeded)$/,
    'Ask a workspace admin to let the app post there, or end the session.',
  ],
];

const SLACK_FAULT =
  /^(internal_error|fatal_error|service_unavailable|request_timeout|unknown_error|team_added_to_org)$/;
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;

export function fixFor(error: string): string | undefined {
  return FIXES.find(([pattern]) => pattern.test(error))?.[1];
}

export function failureOf(thrown: unknown): Failure {
  if (thrown instanceof WebAPIRateLimitedError) return { kind: 'limited', error: 'ratelimited' };

  const error = slackErrorOf(thrown);
  if (error !== undefined) {
    // The SDK gives a body that is not JSON, such as a proxy's error page, as the error's name.
    if (!/^\w+$/.test(error)) return { kind: 'lost', error: 'an answer that is not from Slack' };
    if (/^rate_?limited$/.test(error)) return { kind: 'unreachable', error };
    return { kind: SLACK_FAULT.test(error) ? 'lost' : fixFor(error) ? 'barred' : 'rejected', error };
  }

  const original = thrown instanceof WebAPIRequestError ? thrown.original : thrown;
  if (original instanceof Error && original.name === 'TimeoutError')
    return { kind: 'stalled', error: 'timeout' };
  const code = original instanceof Error ? codeOf(original.cause) : undefined;
  return {
    kind: code && NO_CONNECTION.test(code) ? 'unreachable' : 'lost',
    error: code ?? messageOf(thrown),
  };
}

export function mayHaveWorked({ kind }: Failure): boolean {
  return kind === 'lost' || kind === 'stalled';
}

export function isNoThread({ error }: Failure): boolean {
  return /^(thread_not_found|message_not_found|cannot_reply_to_message|invalid_thread_ts)$/.test(error);
}
