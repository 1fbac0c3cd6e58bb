// The rules of sending are the same for every answer, so these use the mode that needs no agent.
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ACKNOWLEDGEMENT } from '../../src/front-ends/personal/wording.js';
import { fakeAccount } from '../personal/fake-account.js';
import { becomes, configure, deliveryOf, personalToml } from '../personal/personal-rig.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const account = fakeAccount();
const keys = {
  mcp_command: account.command,
  response_mode: 'acknowledge',
  channel_response_mode: 'observe',
  trigger: 'all',
  channels: ['CLISTED'],
  disclosure: false,
};
let hero;

beforeAll(async () => {
  // The only place is kept for the user, so a message that is to have a turn stays waiting.
  hero = await startHero({ slack: false, env: { HERO_MAX_SESSIONS: '1' }, toml: personalToml(keys) });
  await account.swept();
});
afterAll(async () => {
  await hero?.close();
  account.close();
});

it('acknowledges, observes or passes over each message, with no agent', async () => {
  const direct = account.say('UANN', 'hello');
  const listed = account.say('UANN', 'hello', { channel: 'CLISTED' });
  const passedOver = [
    account.say('UME', '!help', { channel: 'CLISTED' }),
    account.say('UANN', 'hello', { channel: 'COTHER' }),
  ];
  await account.swept();
  await becomes(hero, direct, 'sent');

  expect(account.sent(direct)).toMatchObject([{ thread_ts: direct.ts, text: ACKNOWLEDGEMENT }]);
  expect(deliveryOf(hero, listed)).toMatchObject({ status: 'observed', text: 'hello' });
  expect(passedOver.map((message) => deliveryOf(hero, message))).toEqual([undefined, undefined]);
  expect(account.sent(listed)).toEqual([]);
  expect(await hero.sessions()).toEqual([]);
});

it('stops sending to someone who answers every answer, until the user writes there', async () => {
  const messages = Array.from({ length: 12 }, () => account.say('ULOOP', 'I am away.'));
  await becomes(hero, messages[11], 'ignored');
  await becomes(hero, messages[9], 'sent');
  expect(account.sent(messages[0])).toHaveLength(10);

  account.say('UME', 'Back now.', { channel: 'DULOOP' });
  await becomes(hero, account.say('ULOOP', 'Good.'), 'sent');
});

it.each(['die-after', 'die-before'])('sends once when the backend has the fault %s', async (fault) => {
  account.fault('slack_send_message', fault);
  const message = account.say(`U${fault}`, 'hello');
  await becomes(hero, message, 'sent');
  expect(account.sent(message)).toHaveLength(1);
});

it("drops the echo of a note whose result was lost, and obeys the user's next words", async () => {
  account.fault('slack_send_message', 'die-after');
  const first = account.say('UME', '!sessions');
  await account.note(/No sessions. Start one with `!start/);
  account.say('UME', '!help', { thread: first });
  await account.note(/`!allow &lt;code&gt;`/);
  await account.swept();
  expect(account.sent(first).filter(({ text }) => text.includes('No sessions'))).toHaveLength(1);
  expect(account.sent(first).filter((note) => deliveryOf(hero, note))).toEqual([]);
});

it('finds a send in its thread after a kill, and replays nothing from meanwhile', async () => {
  account.fault('slack_send_message', 'die-after');
  const message = account.say('UKILL', 'hello');
  await until('the send', () => account.sent(message).length > 0);
  await hero.kill();
  const missed = account.say('UGAP', 'anyone?');
  await hero.start();
  await becomes(hero, message, 'sent');
  await account.swept();
  expect(account.sent(message)).toHaveLength(1);
  expect(deliveryOf(hero, missed)).toBeUndefined();
});

it('yields to the user during the grace period, even to an answer given while it was down', async () => {
  await configure(hero, { ...keys, grace_secs: 3600 });
  const [inThread, below, whileDown, unanswered] = ['UA', 'UB', 'UC', 'UD'].map((user) =>
    account.say(user, 'hello'),
  );
  await becomes(hero, unanswered, 'answered');
  account.say('UME', 'Mine.', { thread: inThread });
  account.say('UME', 'Mine.', { channel: below.channel });
  await becomes(hero, below, 'yielded');
  await hero.kill();
  account.say('UME', 'Mine.', { thread: whileDown });
  await hero.start();
  expect(account.sent(unanswered)).toEqual([]);

  await configure(hero, keys);
  await becomes(hero, unanswered, 'sent');
  for (const message of [inThread, below, whileDown]) {
    await becomes(hero, message, 'yielded');
    expect(account.sent(message)).toEqual([]);
  }
});

it('gives one sender 20 turns in an hour, and holds that against nobody else', async () => {
  await configure(hero, { ...keys, response_mode: 'draft' });
  const many = Array.from({ length: 22 }, () => account.say('UMANY', 'and this?'));
  await becomes(hero, account.say('UFEW', 'one question'), 'waiting');
  const statuses = many.map((message) => deliveryOf(hero, message).status);
  expect(statuses).toEqual([...Array(20).fill('waiting'), 'ignored', 'ignored']);
});
