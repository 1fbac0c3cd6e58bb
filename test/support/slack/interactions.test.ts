import { expect, test } from 'vitest';
import { until } from '../until.js';
import { outcome, rig } from './rig.js';

const plain = (text) => ({ type: 'plain_text', text });
const button = (label) => ({ type: 'button', text: plain(label), action_id: label, value: `${label}-value` });
const PATIENT = { ackTimeoutMs: 30_000, triggerTtlMs: 30_000 };

test('a command opens a thread that can be replied to, clicked in and read', async () => {
  const { slack, bot, connect } = await rig(PATIENT);
  const { app, events } = await connect();
  app.command('/hero', async ({ ack, command }) => {
    const blocks = [
      { type: 'markdown', text: command.text },
      { type: 'actions', elements: [button('Stop')] },
    ];
    await bot.chat.postMessage({ channel: command.channel_id, text: 'card', blocks });
    await ack('Started');
  });
  app.action('Stop', async ({ ack, action, body, respond }) => {
    await respond({ text: `${body.user.id} sent ${action.value}`, replace_original: false });
    await ack();
  });

  expect((await slack.slash({ text: 'a && b' })).ack).toEqual({ text: 'Started' });
  const [card] = slack.messages();
  const reply = slack.say({ thread: card, text: 'cat README.md > out' });
  const heard = await until('the reply', () => events.find((event) => event.ts === reply.ts));
  expect(heard).toMatchObject({ thread_ts: card.ts, text: 'cat <http://README.md|README.md> &gt; out' });
  await bot.reactions.add({ channel: card.channel, timestamp: reply.ts, name: 'eyes' });
  await bot.filesUploadV2({ channel_id: card.channel, thread_ts: card.ts, filename: 'a.txt', content: 'hé' });
  const { replies } = await slack.click({ user: 'UMEMBER', message: card, label: 'Stop' });

  expect(replies.map(slack.textOf)).toEqual(['UMEMBER sent Stop-value']);
  expect(slack.ephemerals.map((each) => each.user)).toEqual(['UOWNER', 'UMEMBER']);
  expect(slack.render(card)).toBe(
    'herobot:\n  a && b\n  [Stop]\nowner:\n  cat README.md > out\n  :eyes:\nherobot:\n  file: a.txt (3 bytes)',
  );
  expect(slack.violations).toEqual([]);
});

const options = ['One', 'Two'].map((label) => ({ text: plain(label), value: label.toLowerCase() }));
const input = (id, element) => ({
  type: 'input',
  block_id: id,
  label: plain(id),
  element: { action_id: 'a', ...element },
});
const modal = {
  type: 'modal',
  callback_id: 'start',
  title: plain('Start'),
  submit: plain('Go'),
  blocks: [input('repo', { type: 'static_select', options }), input('prompt', { type: 'plain_text_input' })],
};

/** Runs a command, and returns what the app was given. */
async function commandGiven({ slack, connect }) {
  const { app } = await connect();
  let given: unknown;
  app.command('/hero', async ({ ack, command }) => {
    given = command;
    await ack();
  });
  return { ...(await slack.slash({ text: 'x' })), given };
}

const respondTo = async (url) => {
  const response = await fetch(url, { method: 'POST', body: JSON.stringify({ text: 'later' }) });
  return (await response.json()).error ?? 'ok';
};

test('a command cannot be typed in a thread', async () => {
  const { slack } = await rig();
  const thread = slack.say({ text: 'root' });
  await expect(slack.slash({ thread, text: 'status' })).rejects.toThrow('not supported in threads');
  expect(() => slack.say({ thread, text: '/hero status' })).toThrow('leading /');
});

test('a trigger works once, and a response URL five times', async () => {
  const setup = await rig(PATIENT);
  const { given, replies } = await commandGiven(setup);
  const open = () => outcome(setup.bot.views.open({ trigger_id: given.trigger_id, view: modal }));
  expect([await open(), await open()]).toEqual(['ok', 'exchanged_trigger_id']);
  for (let use = 0; use < 5; use++) await respondTo(given.response_url);
  expect([await respondTo(given.response_url), replies.length]).toEqual(['used_url', 5]);
});

test('triggers and response URLs expire', async () => {
  const setup = await rig({ ...PATIENT, triggerTtlMs: -1, responseUrlTtlMs: -1 });
  const { given } = await commandGiven(setup);
  expect(await outcome(setup.bot.views.open({ trigger_id: given.trigger_id, view: modal }))).toBe(
    'expired_trigger_id',
  );
  expect(await respondTo(given.response_url)).toBe('expired_url');
});

test("a click carries that person's own choices, and an old copy of a message can be clicked", async () => {
  const { slack, bot, channel, connect } = await rig(PATIENT);
  const { app } = await connect();
  const bodies = [];
  app.action(/.*/, async ({ ack, body }) => {
    bodies.push(body);
    await ack();
  });
  const elements = [{ type: 'checkboxes', action_id: 'pick', options }, button('Send')];
  const { ts } = await bot.chat.postMessage({
    channel,
    text: 'q',
    blocks: [{ type: 'actions', block_id: 'q', elements }],
  });
  const [message] = slack.messages();
  await slack.choose({ message, options: ['One', 'two'] });
  await slack.click({ message, label: 'Send' });
  const before = structuredClone(message);
  await bot.chat.update({ channel, ts, text: 'done', blocks: [] });
  await expect(slack.click({ message, label: 'Send' })).rejects.toThrow('No button');
  await slack.click({ user: 'UMEMBER', message: before, label: 'Send', stale: true });

  expect(bodies.map((body) => body.actions[0].type)).toEqual(['checkboxes', 'button', 'button']);
  expect(bodies.map((body) => body.state.values.q.pick.selected_options)).toEqual([options, options, []]);
});

test('the Home tab opens a modal, which stays open until the app accepts it', async () => {
  const { slack, bot, connect } = await rig(PATIENT);
  const { app } = await connect();
  const home = { type: 'home', blocks: [{ type: 'actions', elements: [button('New')] }] };
  app.event('app_home_opened', ({ event }) => bot.views.publish({ user_id: event.user, view: home }));
  app.action('New', async ({ ack, body }) => {
    await bot.views.open({ trigger_id: body.trigger_id, view: modal });
    await ack();
  });
  app.view('start', ({ ack, view }) => {
    const refused = view.state.values.repo.a.selected_option.value === 'one';
    return ack(refused ? { response_action: 'errors', errors: { repo: 'Not that one' } } : undefined);
  });

  slack.openHome('UMEMBER');
  await slack.click({
    user: 'UMEMBER',
    view: await until('the tab', () => slack.homeOf('UMEMBER')),
    label: 'New',
  });
  await expect(slack.submitView({ values: { repo: 'One' } })).rejects.toThrow('required field: prompt');
  expect((await slack.submitView({ values: { prompt: 'hi' } })).errors).toEqual({ repo: 'Not that one' });
  await slack.submitView({ values: { repo: 'Two' } });
  expect(slack.views).toMatchObject([{ user: 'UMEMBER', closed: true }]);
  expect(slack.violations).toEqual([]);
});
