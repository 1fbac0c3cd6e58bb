import { expect, test } from 'vitest';
import { PROFILES } from '../../src/domain/session.js';
import { sessionEnvironment } from '../../src/policy/environment.js';

const environment = {
  HOME: '/home/u',
  LANG: 'de_DE.UTF-8',
  PATH: '/hero/node_modules/.bin:/node_modules/.bin:/npm/node-gyp-bin:/usr/bin:/mine/node_modules/.bin',
  SLACK_BOT_TOKEN: 'xoxb-1',
  ANTHROPIC_API_KEY: 'a',
  DATABASE_URL: 'b',
  SSH_AUTH_SOCK: '/s',
  npm_config_prefix: '/p',
};

test("a session inherits the ordinary variables, without npm's folders", () => {
  expect(sessionEnvironment({ environment, passEnv: [] })).toEqual({
    HOME: '/home/u',
    LANG: 'de_DE.UTF-8',
    PATH: '/usr/bin:/mine/node_modules/.bin',
  });
});

test("its provider's and the listed variables pass, and Slack's tokens never do", () => {
  const env = sessionEnvironment(
    { environment, passEnv: ['DATABASE_URL', 'SLACK_BOT_TOKEN'] },
    /^ANTHROPIC_/,
  );
  expect(Object.keys(env).sort()).toEqual(['ANTHROPIC_API_KEY', 'DATABASE_URL', 'HOME', 'LANG', 'PATH']);
});

test('only a session without a sandbox is told of the SSH agent', () => {
  const told = PROFILES.filter(
    (profile) => sessionEnvironment({ environment, passEnv: [] }, undefined, profile).SSH_AUTH_SOCK,
  );
  expect(told).toEqual(['host']);
});
