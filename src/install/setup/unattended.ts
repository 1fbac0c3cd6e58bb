import { HeroError } from '../../domain/errors.js';
import { checkCredentials } from '../../front-ends/slack/credentials.js';
import { type Answers, QUESTIONS } from './answers.js';
import type { Start } from './run.js';

/** Setup with no questions: the answers to save, or an error that says what is lacking. */
export async function acceptUnattended({ given, current, slack, apiUrl }: Start): Promise<Answers> {
  if (!slack) return given;

  const known = { ...current, ...given };
  const { SLACK_BOT_TOKEN: botToken, SLACK_APP_TOKEN: appToken } = known;
  const lacking = QUESTIONS.filter(({ name, slackNeeds }) => slackNeeds && !known[name]).map(
    ({ flag }) => flag,
  );
  if (!botToken || !appToken || lacking.length > 0) {
    throw new HeroError(
      'invalid_input',
      `Setup cannot ask questions here, and lacks ${lacking.join(', ')}. Give those, or run it in a terminal without --yes.\n` +
        '"hero setup --link" prints the link that creates the Slack app.',
    );
  }
  if (!apiUrl) return given;

  const problems: string[] = [];
  for (const finding of await checkCredentials({ botToken, appToken }, apiUrl)) {
    const line = `${finding.subject}: ${finding.detail}${finding.level === 'ok' ? '' : ` ${finding.fix}`}`;
    if (finding.level === 'problem') problems.push(`  - ${line}`);
    else console.log(line);
  }
  if (problems.length === 0) return given;
  throw new HeroError(
    'invalid_input',
    ['Nothing was saved. Fix this, or add --no-check to save it all the same.', ...problems].join('\n'),
  );
}
