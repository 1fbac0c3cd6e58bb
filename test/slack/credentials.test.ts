import { expect, onTestFinished, test } from 'vitest';
import { checkCredentials } from '../../src/front-ends/slack/credentials.js';
import { startSlack } from '../support/slack/index.js';

async function standIn() {
  const slack = await startSlack();
  onTestFinished(() => slack.close());
  const tokens = { botToken: slack.botToken, appToken: slack.appToken };
  const check = (timeoutMs = undefined) => checkCredentials(tokens, slack.env.SLACK_API_URL, timeoutMs);
  const problems = async (timeoutMs = undefined) =>
    (await check(timeoutMs)).filter(({ level }) => level !== 'ok');
  return { slack, check, problems };
}

test('good tokens pass, and no socket is opened', async () => {
  const { slack, check } = await standIn();
  expect((await check()).map(({ level }) => level)).toEqual(['ok', 'ok', 'ok']);
  expect(slack.connections).toBe(0);
  expect(slack.violations).toEqual([]);
});

test.each([
  ['bot', 'SLACK_BOT_TOKEN'],
  ['app', 'SLACK_APP_TOKEN'],
])('a revoked %s token is named', async (kind, variable) => {
  const { slack, problems } = await standIn();
  slack.revokeToken(kind);
  expect(await problems()).toMatchObject([{ level: 'problem', fix: expect.stringContaining(variable) }]);
});

test('each missing scope is named', async () => {
  const { slack, problems } = await standIn();
  slack.withoutScope('chat:write');
  slack.withoutScope('files:write');
  expect((await problems()).map(({ detail }) => detail).sort()).toEqual([
    'The bot token lacks chat:write.',
    'The bot token lacks files:write.',
  ]);
});

test.each([429, 500, 'stall', 'drop-response', 'internal_error'])(
  'a fault (%s) is not blamed on the token, and is not retried',
  async (kind) => {
    const { slack, problems } = await standIn();
    slack.fail('auth.test', kind, { times: 1 });
    expect(await problems(3000)).toMatchObject([
      { subject: 'Slack bot token', detail: expect.stringContaining('could not be checked') },
    ]);
    expect(slack.calls.filter(({ method }) => method === 'auth.test')).toHaveLength(1);
  },
);
