import { expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { until } from '../until.js';
import { rig } from './rig.js';

const PATIENT = { ackTimeoutMs: 30_000 };
const kinds = (events) => events.map((event) => event.subtype ?? event.type);

/** A client that acknowledges nothing, and so shows the frames as they are. */
async function listenRaw({ slack, clientFor }) {
  const { url } = await clientFor(slack.appToken).apps.connections.open();
  const frames = [];
  new WebSocket(url).on('message', (data) => frames.push(JSON.parse(String(data)))).on('error', () => {});
  await until('hello', () => frames.length);
  return frames;
}

test('a mention comes twice in a channel, once in a DM, and never from where the bot is not', async () => {
  const { slack, connect } = await rig(PATIENT);
  const { events } = await connect();
  const text = `<@${slack.botUserId}> hi`;
  slack.say({ channel: slack.createChannel({ name: 'elsewhere', botIsMember: false }), text });
  const inChannel = slack.say({ text });
  const direct = slack.say({ channel: slack.dm(), text });

  await until('the DM', () => events.some((event) => event.channel_type === 'im'));
  expect(events.map(({ type, ts }) => [type, ts])).toEqual([
    ['message', inChannel.ts],
    ['app_mention', inChannel.ts],
    ['message', direct.ts],
  ]);
  await until('the acks', () => slack.unacked.length === 0);
});

test("edits, unfurls, deletions and the bot's own posts all come back as events", async () => {
  const { slack, bot, channel, connect } = await rig(PATIENT);
  const { events } = await connect();
  const root = slack.say({ text: 'one' });
  slack.edit(root, `<@${slack.botUserId}> two`);
  slack.unfurl(root);
  const { ts } = await bot.chat.postMessage({ channel, thread_ts: root.ts, text: 'mine' });
  slack.remove(root);
  await bot.chat.delete({ channel, ts });

  await until('seven events', () => events.length === 7);
  const changed = 'message_changed';
  expect(kinds(events)).toEqual([
    'message',
    changed,
    'app_mention',
    changed,
    'message',
    changed,
    'message_deleted',
  ]);
  expect(events[1]).toMatchObject({
    hidden: true,
    previous_message: { text: 'one' },
    message: { ts: root.ts },
  });
  expect(events[4]).toMatchObject({ user: slack.botUserId, bot_id: slack.botId, parent_user_id: 'UOWNER' });
  expect(events[5].message.subtype).toBe('tombstone');
});

test('an event with no ack is retried three times under one event id', async () => {
  const setup = await rig({ ackTimeoutMs: 20, retryScale: 10_000 });
  const frames = await listenRaw(setup);
  setup.slack.say({ text: 'anyone?' });

  await until('four attempts', () => frames.length === 5);
  const attempts = frames.slice(1);
  expect(attempts.map((frame) => frame.retry_attempt)).toEqual([0, 1, 2, 3]);
  expect(attempts.map((frame) => frame.retry_reason)).toEqual(['', 'timeout', 'timeout', 'timeout']);
  expect(new Set(attempts.map((frame) => frame.payload.event_id)).size).toBe(1);
  expect(setup.slack.unacked).toHaveLength(1);
  await expect(setup.slack.slash({ text: 'help' })).rejects.toThrow('operation_timeout');
});

test('what was said offline comes only as a retry, after newer messages', async () => {
  const { slack, connect } = await rig({ ...PATIENT, retryScale: 20 });
  slack.say({ text: 'older' });
  await expect(slack.slash({ text: 'help' })).rejects.toThrow('dispatch_failed');
  const { events } = await connect();
  slack.say({ text: 'newer' });

  await until('both', () => events.length === 2);
  expect(events.map((event) => event.text)).toEqual(['newer', 'older']);
  expect(slack.envelopes[1].retry_attempt).toBeGreaterThanOrEqual(2);
});

test('two connections share the events, and hello counts them', async () => {
  const setup = await rig(PATIENT);
  const first = await listenRaw(setup);
  const second = await listenRaw(setup);
  for (let n = 0; n < 60; n++) setup.slack.say({ text: `${n}` });

  await until('every event', () => first.length + second.length === 62);
  expect(second[0]).toMatchObject({ type: 'hello', num_connections: 2 });
  expect(Math.min(first.length, second.length)).toBeGreaterThan(1);
});

test('events are withheld when lost or out of scope, and can be delivered again', async () => {
  const { slack, connect } = await rig(PATIENT);
  const { events } = await connect();
  slack.loseEvents(true);
  slack.say({ text: 'lost' });
  slack.loseEvents(false);
  const restore = slack.withoutScope('channels:history');
  slack.say({ text: 'out of scope' });
  restore();
  slack.redeliver(slack.say({ text: 'heard' }));

  await until('two events', () => events.length === 2);
  expect(events.map((event) => event.text)).toEqual(['heard', 'heard']);
  expect(slack.messages()).toHaveLength(3);
});

test.each(['cutSocket', 'refreshSocket', 'silenceSocket'])('Bolt reconnects after %s', async (fault) => {
  const { slack, connect } = await rig(PATIENT);
  const { events } = await connect({ clientPingTimeout: 900 });
  slack[fault]();
  expect(slack.connections).toBe(0);

  await until('a new connection', () => slack.connections === 1);
  slack.say({ text: 'back' });
  await until('the message', () => events.length === 1);
});
