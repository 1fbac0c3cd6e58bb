import { afterEach, beforeEach, expect, test } from 'vitest';
import { BackendClient, BackendDown, launchOf, ToolFailed } from '../../src/front-ends/personal/client.js';
import { SWEEP, sweepResult } from '../../src/front-ends/personal/contract.js';
import { until } from '../support/until.js';
import { fakeAccount } from './fake-account.js';

let account;
let client;
beforeEach(() => {
  account = fakeAccount();
});
afterEach(async () => {
  await client.close();
  account.close();
});

function start(command, callMs) {
  client = new BackendClient(
    launchOf(command, { environment: {}, slackApiUrl: 'http://127.0.0.1/', slackRateScale: 1 }),
    callMs,
  );
}
const sweep = () => client.call(SWEEP, { after_ts: '0' }, sweepResult);

test.each([
  ['die-before', 'exited', undefined],
  ['hang', 'did not answer within 10 s', 10_000],
  ['noise', 'no MCP message', undefined],
  ['prose', "not the contract's JSON", undefined],
])('a backend with the fault %s is started again after a wait', async (fault, words, callMs) => {
  start(account.command, callMs);
  account.say('UANN', 'hello');
  account.fault(SWEEP, fault);
  await expect(sweep()).rejects.toThrow(words);
  await expect(sweep()).rejects.toThrow(BackendDown);
  expect(account.calls('start')).toHaveLength(1);

  await until('the back-off to pass', () => client.available);
  expect((await sweep()).messages).toHaveLength(1);
  expect(account.calls('start')).toHaveLength(2);
});

test("a tool's own error restarts nothing", async () => {
  start(account.command);
  account.fault(SWEEP, 'error');
  await expect(sweep()).rejects.toThrow(ToolFailed);
  await sweep();
  expect(account.calls('start')).toHaveLength(1);
});

test('a missing tool is named', async () => {
  start(`${account.command} slack_create_draft`);
  await expect(sweep()).rejects.toThrow('The backend lacks slack_create_draft.');
});

test('a missing program is named', async () => {
  start('no-such-backend');
  await expect(sweep()).rejects.toThrow('Cannot run `no-such-backend` (ENOENT).');
});

test('the shipped backend says that it needs a token', async () => {
  start('hero personal-backend');
  await expect(sweep()).rejects.toThrow('Set SLACK_USER_TOKEN');
});
