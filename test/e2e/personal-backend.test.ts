import { afterAll, beforeAll, expect, it } from 'vitest';
import { Account } from '../../src/front-ends/personal/backend/account.js';
import { MARKER } from '../../src/front-ends/personal/wording.js';
import { SlackApi } from '../../src/front-ends/slack/api.js';
import { becomes, configure, deliveryOf, personalToml } from '../personal/personal-rig.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

let hero;
let slack;
let dm;
let selfDm;

const searches = () =>
  slack.calls.filter(({ method, args }) => method === 'search.messages' && /is:dm/.test(args.query)).length;
async function swept() {
  const before = searches();
  await until(
    () => `two sweeps:\n${hero.log}`,
    () => searches() >= before + 2,
    60_000,
  );
}

beforeAll(async () => {
  hero = await startHero({ toml: personalToml({}), start: false });
  ({ slack } = hero);
  hero.env.SLACK_USER_TOKEN = slack.userToken;
  [dm, selfDm] = [slack.dm('UOWNER', 'USTRANGER'), slack.dm('UOWNER', 'UOWNER')];
  await hero.start();
  await swept();
});
afterAll(async () => {
  await hero?.close();
  expect(slack.violations).toEqual([]);
});

it('leaves a draft as a note that links to the thread and, after an edit, sends with the marker', async () => {
  hero.model.on('which port', [{ say: '!start shell app' }]);
  const first = slack.say({ user: 'USTRANGER', channel: dm, text: 'which port?' });
  slack.fail('chat.postMessage', 'drop-response');
  await becomes(hero, first, 'drafted');
  const [note, ...more] = slack.messages(selfDm);
  expect(more).toEqual([]);
  expect(note.text).toContain(
    `/archives/${dm}/p${first.ts.replace('.', '')}|this thread>:\n!start shell app`,
  );
  expect(slack.thread(first)).toHaveLength(1);

  await configure(hero, { response_mode: 'auto-send' });
  hero.model.on('and the host', [{ say: 'Ask <@UMEMBER> or <!here>.' }]);
  slack.fail('chat.postMessage', 'drop-response');
  await becomes(hero, slack.say({ user: 'USTRANGER', thread: first, text: 'and the host?' }), 'sent');
  await swept();
  const [, , reply, ...later] = slack.thread(first);
  expect(reply).toMatchObject({ user: 'UOWNER', text: expect.stringContaining(MARKER) });
  expect([...later, ...slack.pings(reply)]).toEqual([]);
  expect(deliveryOf(hero, note)).toBeUndefined();
  expect(await hero.sessions()).toHaveLength(1);
}, 180_000);

it('makes a session of a prompt in the self-DM, and does not take its answer for a command', async () => {
  hero.model.on('how do I stop', [{ say: '!end' }]);
  const root = slack.say({ channel: selfDm, text: 'how do I stop you?' });
  const answer = await until(
    () => `an answer in:\n${slack.render(root)}`,
    () => slack.thread(root).find(({ text }) => text === '[Hero] !end'),
    90_000,
  );
  await swept();
  expect(deliveryOf(hero, answer)).toBeUndefined();
  const id = /Started `(\w+)`/.exec(slack.thread(root)[1].text)[1];
  expect(await hero.session(id)).toMatchObject({ state: 'idle', profile: 'workspace' });
  expect(slack.messages()).toEqual([]);
});

it('writes a draft once, also one that begins like an earlier one', async () => {
  const api = new SlackApi({ botToken: slack.userToken, apiUrl: slack.env.SLACK_API_URL, rateScale: 1 });
  const { ts } = slack.say({ channel: dm, text: 'Monday?' });
  for (const text of ['Yes, at ten.', 'Yes', 'Yes']) await new Account(api).draft(dm, ts, text);
  const drafts = slack.messages(selfDm).filter(({ text }) => text.includes(ts.replace('.', '')));
  expect(drafts.map(({ text }) => text.split('\n')[1])).toEqual(['Yes, at ten.', 'Yes']);
});

it('takes a message that the search turns up after a newer one', async () => {
  await configure(hero, { response_mode: 'observe' });
  await becomes(hero, slack.say({ user: 'USTRANGER', channel: dm, text: 'newer' }), 'observed');
  const late = slack.say({ user: 'USTRANGER', channel: dm, text: 'older', ageSeconds: 12 });
  await becomes(hero, late, 'observed');
});

it('answers nothing that a channel said before it was listed', async () => {
  const before = slack.say({ user: 'UMEMBER', text: 'lunch, anyone?' });
  await swept();
  await configure(hero, { response_mode: 'acknowledge', trigger: 'all', channels: [slack.channel] });
  await becomes(hero, slack.say({ user: 'UMEMBER', text: 'coffee, anyone?' }), 'sent');
  expect(deliveryOf(hero, before)).toBeUndefined();
});

it("leaves the bot its messages and threads, and answers no bot's", async () => {
  const thread = await hero.open('shell app');
  const forBot = thread.say('echo $((6*7))', { user: 'UMEMBER' });
  const mention = slack.say({ user: 'UMEMBER', text: `<@${slack.botUserId}> !sessions` });
  const ofBot = slack.botSays({ text: 'Deployed.' });
  const chatter = slack.say({ user: 'UMEMBER', text: 'anyone here?' });
  await becomes(hero, chatter, 'sent');
  expect([forBot, mention, ofBot, thread.card].filter((message) => deliveryOf(hero, message))).toEqual([]);
});

it('keeps the bot from a message that reaches it second', async () => {
  slack.silenceSocket();
  const offline = slack.fail('apps.connections.open', 500, { times: 1000 });
  const mention = slack.say({ user: 'UMEMBER', text: `<@${slack.botUserId}> hello` });
  await becomes(hero, mention, 'sent');
  offline.release();
  await hero.restart();
  slack.redeliver(mention);
  const after = slack.say({ user: 'UMEMBER', text: `<@${slack.botUserId}> !sessions` });
  const received = async ({ ts }) =>
    (await hero.audit('--trail', `slack:${slack.channel}:${ts}`, '--kind', 'slack.received')).length;
  await until('the bot to take a later one', () => received(after));
  expect(await received(mention)).toBe(0);
});
