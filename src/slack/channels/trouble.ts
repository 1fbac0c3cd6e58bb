import { z } from 'zod';
import { messageOf } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';
import { slackErrorOf } from '../api.js';

const ANOTHER = 'or set another `channel` in hero.toml.';

/** Slack's refusals after which a channel cannot be used, each with what it means and its fix. */
const UNUSABLE: [refusal: RegExp, detail: string, fix: string][] = [
  [
    /^name_taken$/,
    'The name is taken, most likely by a private channel that Hero is not in.',
    `Type \`/invite @Hero\` in that channel, ${ANOTHER}`,
  ],
  [/^is_archived$/, 'It is archived.', `Unarchive it in Slack, ${ANOTHER}`],
  [
    /^invalid_name/,
    'Slack does not accept the name.',
    'Set a `channel` in hero.toml of at most 80 lower-case letters, digits, hyphens and underscores.',
  ],
  [
    /^(restricted_action|no_permission)/,
    'This workspace does not let Hero create or join it.',
    'Create it yourself, and type `/invite @Hero` in it.',
  ],
];

const lacking = z.object({ data: z.object({ error: z.literal('missing_scope'), needed: z.string() }) });

/** Hero saw for itself what Slack would refuse. The message is Slack's name for that. */
export class Unusable extends Error {}

export function isUnusable(error: unknown): boolean {
  return explanationOf(error) !== undefined;
}

export function channelFinding(repo: string, channel: string, failure: unknown): Finding {
  const subject = `Slack channel #${channel}`;
  if (!failure) return { level: 'ok', subject, detail: `A message there starts a session in ${repo}.` };

  const [, detail, fix] = explanationOf(failure) ?? [];
  if (detail && fix) return { level: 'problem', subject, detail: `${repo} has no channel. ${detail}`, fix };

  const scope = lacking.safeParse(failure).data?.data.needed;
  if (scope) {
    return {
      level: 'problem',
      subject,
      detail: `Setting it up for ${repo} needs the scope ${scope}.`,
      fix: `Add ${scope} under "OAuth & Permissions" in the app's settings, then reinstall the app.`,
    };
  }
  return {
    level: 'warning',
    subject,
    detail: `It could not be set up for ${repo}: ${slackErrorOf(failure) ?? messageOf(failure)}.`,
    fix: 'Hero keeps trying. If this lasts, check the network and the bot token.',
  };
}

function explanationOf(error: unknown): (typeof UNUSABLE)[number] | undefined {
  const refusal = error instanceof Unusable ? error.message : (slackErrorOf(error) ?? '');
  return UNUSABLE.find(([pattern]) => pattern.test(refusal));
}
