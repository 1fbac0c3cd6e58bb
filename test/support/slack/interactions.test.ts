import { expect, test } from 'vitest';
import { until } from '../until.js';
import { rig } from './rig.js';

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
