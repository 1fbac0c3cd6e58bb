// What doctor says of Slack before it is connected. Slack's libraries are not loaded for it.

import type { Settings } from '../../config/settings.js';
import type { Finding } from '../../domain/errors.js';

const NO_APP: Finding = {
  level: 'warning',
  subject: 'Slack',
  detail: 'No app is connected.',
  fix: 'Run `npm run setup` or `hero setup`.',
};

export const STILL_CONNECTING: Finding = {
  level: 'warning',
  subject: 'Slack connection',
  detail: 'Still connecting.',
  fix: 'Check again in a moment.',
};

/** Whether a daemon's findings show that its first attempt has ended, or that it has no app to connect to. */
export function isDoneConnecting(findings: Finding[]): boolean {
  return findings.some(
    ({ subject, detail }) =>
      subject === NO_APP.subject ||
      (subject === STILL_CONNECTING.subject && detail !== STILL_CONNECTING.detail),
  );
}

export function checkUsers({ slack, allowedUsers }: Settings): Finding {
  if (!slack) return NO_APP;
  if (allowedUsers.length > 0)
    return { level: 'ok', subject: 'users', detail: `${allowedUsers.length} allowed` };
  const fix = 'Add your Slack member id to `HERO_ALLOWED_USERS`, and restart Hero.';
  return { level: 'problem', subject: 'users', detail: 'Nobody is allowed to use Hero from Slack.', fix };
}
