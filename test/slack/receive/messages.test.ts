import { expect, it } from 'vitest';
import { HeroError } from '../../../src/domain/errors.js';
import { until } from '../../support/until.js';
import { rig } from './rig.js';

it('takes a message, its mention and their retries as one input, and keeps no text after it', async () => {
  const { slack, store, calls, connect, addSession, said, events } = await rig();
  const thread = addSession();
  await connect();
  const message = slack.say({ thread, text: `<@${slack.botUserId}> cat setup.py` });
  slack.redeliver(message);
  slack.say({ thread, text: 'last' });

  await expect.poll(said).toEqual(['cat setup.py', 'last']);
  expect(calls[0].caller).toEqual({
    actor: { via: 'slack', id: 'UOWNER' },
    traceId: `slack:${slack.channel}:${message.ts}`,
    origin: { place: { channel: slack.channel } },
    sessionId: thread.id,
    source: { channel: slack.channel, ts: message.ts },
    sentAt: Math.floor(Number(message.ts) * 1000),
  });
  expect(events('slack.received')).toHaveLength(2);
  await expect
    .poll(() => store.db.all('SELECT doc FROM slack_inbox'))
    .toEqual([{ doc: null }, { doc: null }]);
  await expect.poll(() => slack.unacked.map(({ payload }) => payload.event.text)).toEqual(['card']);
});

it('runs no edit, deletion, unfurl or bot message, and tells of an edit once', async () => {
  const { slack, connect, addSession, said, told } = await rig();
  const thread = addSession();
  await connect();
  const message = slack.say({ thread, text: 'first' });
  await expect.poll(said).toEqual(['first']);
  slack.unfurl(message);
  slack.edit(message, `<@${slack.botUserId}> edited`);
  slack.edit(message, 'edited again');
  slack.remove(message);
  for (const how of [{}, { legacy: true }, { self: true }]) slack.botSays({ thread, text: 'bot', ...how });
  slack.say({ thread, text: 'last', broadcast: true });

  await expect.poll(said).toEqual(['first', 'last']);
  await expect.poll(told).toEqual([expect.stringContaining('does not run an edited message')]);
});

it('stores no chatter, and takes a mention or a direct message for a start', async () => {
  const { slack, store, calls, connect } = await rig();
  await connect();
  slack.say({ thread: slack.say({ text: 'lunch?' }), text: 'yes' });
  slack.say({ text: `<@${slack.botUserId}> hello` });
  slack.say({ channel: slack.dm(), text: 'hello' });

  await expect.poll(() => calls).toMatchObject(Array(2).fill({ verb: 'start', input: { prompt: 'hello' } }));
  expect(store.db.all('SELECT ts FROM slack_inbox')).toHaveLength(2);
  expect(slack.violations).toEqual([]);
});

it('keeps a reply that arrives before its root is confirmed', async () => {
  const { slack, store, tables, script, connect, addSession, said } = await rig();
  script.awaitsRoot = true;
  const thread = addSession({ hasThread: false });
  await connect();
  slack.say({ thread, text: 'early' });
  await until('the row', () => store.db.get('SELECT 1 FROM slack_inbox'));
  tables.sessions.notePost(thread, thread.ts);
  await expect.poll(said).toEqual(['early']);
});

it('puts replies, errors and a word on files in the thread, and a refusal in private, once', async () => {
  const { slack, script, connect, addSession, events, told } = await rig();
  const thread = addSession();
  script.answer = ({ text, caller }) => {
    if (caller.actor.id === 'USTRANGER') throw new HeroError('not_allowed', 'Not you.');
    if (text === '!bad') throw new HeroError('invalid_input', 'No such verb.');
    return text === '!screen' ? { text: 'Screen', block: '$' } : { text: '' };
  };
  await connect();
  for (const text of ['a', 'b']) slack.say({ thread, text, user: 'USTRANGER' });
  for (const text of ['!screen', 'ls', '!bad']) slack.say({ thread, text });
  slack.say({ thread, text: '!status', files: [{ name: 'log.txt' }] });

  await expect
    .poll(() => events('notice'))
    .toMatchObject([
      { level: 'info', text: 'Screen', block: '$' },
      { level: 'warning', text: 'No such verb.' },
      { level: 'warning', text: expect.stringContaining('takes no files') },
    ]);
  await expect.poll(told).toEqual(['Not you.']);
});

it('says that a command outside any session left its file out, unless the command takes files', async () => {
  const { slack, script, calls, connect, told } = await rig();
  script.answer = ({ line }) => ({ text: `Ran ${line}` });
  await connect();
  const files = [{ name: 'log.txt' }];
  slack.say({ channel: slack.dm(), text: '!send abcdef read this', files });
  await expect.poll(told).toEqual(['Ran send abcdef read this']);
  expect(calls[0].caller.attachments).toHaveLength(1);

  slack.say({ channel: slack.dm(), text: '!sessions', files });
  await expect.poll(told).toHaveLength(3);
  expect(told()).toEqual(expect.arrayContaining(['Ran sessions', expect.stringContaining('takes no files')]));
});

it('offers no button that would send a message without its file, and tells of a file that no choice would use', async () => {
  const { slack, script, connect, told } = await rig();
  script.answer = () => {
    throw new HeroError('ambiguous', 'Name the session.', { choices: [{ id: 's1', label: 'First' }] });
  };
  await connect();
  const files = [{ name: 'log.txt' }];
  slack.say({ channel: slack.dm(), text: '!send read this', files });
  await expect.poll(told).toEqual([expect.stringMatching(/Name the session.*Nothing was sent/)]);
  expect(slack.ephemerals.flatMap(slack.buttonsOf)).toEqual([]);

  slack.say({ channel: slack.dm(), text: '!diff', files });
  await expect.poll(told).toHaveLength(3);
  expect(told()).toContainEqual(expect.stringContaining('takes no files'));
  expect(slack.ephemerals.flatMap(slack.buttonsOf)).toEqual(['First']);
});

it('lets one thread go on while another waits', async () => {
  const { slack, script, connect, addSession, said } = await rig();
  const [slow, quick] = [addSession(), addSession()];
  let release = () => {};
  script.answer = ({ text }) =>
    text === 'slow' ? new Promise((resolve) => (release = () => resolve({ text: '' }))) : { text: '' };
  await connect();
  slack.say({ thread: slow, text: 'slow' });
  slack.say({ thread: slow, text: 'behind' });
  await expect.poll(said).toEqual(['slow']);
  slack.say({ thread: quick, text: 'quick' });
  await expect.poll(said).toEqual(['slow', 'quick']);
  release();
  await expect.poll(said).toEqual(['slow', 'quick', 'behind']);
});

it('acknowledges nothing that it cannot store, says so, and recovers it in order', async () => {
  const { slack, store, connect, addSession, said, told, reads } = await rig();
  const thread = addSession();
  await connect();
  await until('the first read-back', () => reads().length);
  store.db.run('PRAGMA query_only = ON');
  slack.say({ thread, text: 'one' });
  await expect.poll(told).toEqual([expect.stringContaining('Cannot write')]);
  expect(slack.unacked.map(({ payload }) => payload.event.text)).toContain('one');

  store.db.run('PRAGMA query_only = OFF');
  slack.say({ thread, text: 'two' });
  await expect.poll(said).toEqual(['one', 'two']);
});

it('keeps a message that the engine could not store, across a restart', async () => {
  const { slack, script, calls, connect, addSession, store, events } = await rig();
  const thread = addSession();
  script.answer = () => {
    throw new HeroError('storage', 'The disk is full.');
  };
  const first = await connect();
  slack.say({ thread, text: 'kept' });
  await until('a second try', () => calls.length === 2);
  await first.stop();

  script.answer = () => ({ text: 'taken' });
  await connect();
  await expect.poll(() => events('notice')).toMatchObject([{ text: 'taken' }]);
  expect(new Set(calls.map((call) => call.caller.traceId)).size).toBe(1);
  expect(store.db.all('SELECT doc FROM slack_inbox')).toEqual([{ doc: null }]);
});

it('does not repeat a top-level command that had reached a session before a crash', async () => {
  const { slack, store, script, calls, connect, addSession, told } = await rig();
  const { id } = addSession();
  script.answer = ({ caller }) => {
    store.journal.append(id, { kind: 'command', verb: 'end', input: {} }, caller);
    return new Promise(() => {});
  };
  const first = await connect();
  slack.say({ channel: slack.dm(), text: '!end' });
  await until('the command', () => calls.length);
  await first.stop();

  await connect();
  await expect.poll(told).toEqual([expect.stringContaining('restarted during that command')]);
  expect(calls).toHaveLength(1);
});

it("brings the files of a guest whom Slack's copy of the session does not name yet", async () => {
  const { slack, store, calls, connect, addSession } = await rig();
  const thread = addSession({ inputKind: 'prose' });
  await connect();
  store.sessions.update(thread.id, { guests: ['UGUEST'] });
  slack.say({ thread, user: 'UGUEST', text: 'see this', files: [{ name: 'log.txt', content: 'hi' }] });

  await expect.poll(() => calls).toHaveLength(1);
  expect(calls[0].caller.attachments).toEqual([{ name: 'log.txt', base64: btoa('hi') }]);
});
