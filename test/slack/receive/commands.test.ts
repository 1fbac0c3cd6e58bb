import { describe, expect, it } from 'vitest';
import { HeroError } from '../../../src/domain/errors.js';
import { isSlackAddress } from '../../../src/front-ends/slack/receive/private-replies.js';
import { buttonRow, commandButton } from '../../../src/front-ends/slack/render/blocks.js';
import { rig } from './rig.js';

describe('/hero', () => {
  it('answers a quick command in the acknowledgement, and audits it', async () => {
    const { slack, script, calls, connect, told, events } = await rig();
    script.answer = () => ({ text: 'No sessions for <!channel>.' });
    await connect();
    const { ack } = await slack.slash({ text: 'sessions a&b' });

    expect(ack.blocks).toBeDefined();
    expect(told()).toEqual(['No sessions for <!channel>.']);
    expect(slack.pings(slack.ephemerals[0])).toEqual([]);
    expect(calls).toMatchObject([
      { line: 'sessions a&b', caller: { origin: { place: { channel: slack.channel } } } },
    ]);
    expect(events('slack.received')).toMatchObject([{ type: 'slash_command' }]);
  });

  it('acknowledges a slow command in time, and answers later', async () => {
    const { slack, script, connect, told } = await rig();
    let finish = (_reply) => {};
    script.answer = () => new Promise((resolve) => (finish = resolve));
    await connect();
    await slack.slash({ text: 'doctor' });
    finish({ text: 'All well.' });
    await expect.poll(told).toEqual(['All well.']);
    expect(slack.violations).toEqual([]);
  });

  it('offers a choice of sessions, and runs the same line on the chosen one', async () => {
    const { slack, script, calls, connect, addSession, told } = await rig();
    addSession();
    addSession();
    const choices = ['s2', 's1'].map((id) => ({ id, label: `${id} · shell · api · idle` }));
    script.answer = ({ caller }) => {
      if (!caller.sessionId) throw new HeroError('ambiguous', 'Name the session.', { choices });
      return { text: '' };
    };
    await connect();
    await slack.slash({ text: 'pause' });
    await slack.click({ message: slack.ephemerals[0], label: /^s1/ });

    await expect.poll(() => told().at(-1)).toBe('Ran `pause` on `s1`.');
    expect(calls[1]).toMatchObject({ line: 'pause', caller: { sessionId: 's1' } });
    expect(slack.violations).toEqual([]);
  });

  it('joins a public channel before a start, but not for a stranger', async () => {
    const { slack, calls, connect } = await rig();
    const channel = slack.createChannel({ name: 'new', botIsMember: false });
    const joined = () => slack.channelNamed('new').members.has(slack.botUserId);
    await connect();
    await slack.slash({ channel, user: 'USTRANGER', text: 'start shell api' });
    expect(joined()).toBe(false);
    await slack.slash({ channel, text: 'Start shell api' });
    await expect.poll(() => calls).toHaveLength(2);
    expect(joined()).toBe(true);
  });

  it('starts nothing in a private channel until the bot is invited', async () => {
    const { slack, calls, connect, told } = await rig();
    const channel = slack.createChannel({ name: 'secret', private: true, botIsMember: false });
    await connect();
    await slack.slash({ channel, text: 'start shell api' });
    await expect.poll(told).toEqual([expect.stringContaining('/invite')]);
    expect(calls).toEqual([]);

    slack.inviteBot(channel);
    await slack.slash({ channel, text: 'start shell api' });
    await expect.poll(() => calls).toHaveLength(1);
  });

  it.each([
    ['https://hooks.slack.com/commands/1', true],
    ['http://127.0.0.1:9/respond', true],
    ['http://127.0.0.1:10/respond', false],
    ['http://hooks.slack.com/commands/1', false],
    ['https://notslack.com/', false],
    ['https://slack.com.example.com/', false],
    ['nonsense', false],
  ])('takes %s for an address of Slack: %s', (address, trusted) => {
    expect(isSlackAddress(address, 'http://127.0.0.1:9/api/')).toBe(trusted);
  });
});

it('runs each click under a trail of its own, and tells a failure privately', async () => {
  const { slack, script, calls, connect, addSession, told } = await rig();
  const thread = addSession();
  const blocks = [buttonRow([commandButton('Pause', 'pause', { session: thread.id })])];
  const message = slack.botSays({ thread, self: true, text: 'buttons', blocks });
  script.answer = ({ caller }) => {
    if (caller.actor.id === 'USTRANGER') throw new HeroError('not_allowed', 'Not you.');
    return { text: '' };
  };
  await connect();
  await slack.click({ message, label: 'Pause' });
  await slack.click({ message, label: 'Pause', user: 'USTRANGER' });

  await expect.poll(told).toEqual(['Not you.']);
  expect(slack.ephemerals[0]).toMatchObject({ user: 'USTRANGER', thread_ts: thread.ts });
  expect(calls[0]).toMatchObject({ verb: 'pause', input: { session: thread.id } });
  expect(calls[0].caller.traceId).not.toBe(calls[1].caller.traceId);
});
