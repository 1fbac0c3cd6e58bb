import { describe, expect, it } from 'vitest';
import { until } from '../../support/until.js';
import { rig } from './rig.js';

describe('reading back', () => {
  it('recovers replies across pages, ahead of a newer live one, and runs no late retry twice', async () => {
    const { slack, connect, addSession, said } = await rig({ pageSize: 2 });
    const thread = addSession();
    const missed = ['1', '2', '3', '4', '5'].map((text) => slack.say({ thread, text }));
    slack.fail('conversations.replies', 500, { times: 2 });
    await connect();
    slack.say({ thread, text: 'live' });
    await expect.poll(said).toHaveLength(6);
    slack.redeliver(missed[0]);
    slack.say({ thread, text: 'last' });
    await expect.poll(said).toEqual(['1', '2', '3', '4', '5', 'live', 'last']);
  });

  it('finds a lost reply even though a later one came live', async () => {
    const { slack, connect, addSession, said, reads } = await rig();
    const thread = addSession();
    await connect();
    await until('the first read-back', () => reads()[0]?.result);
    slack.loseEvents();
    slack.say({ thread, text: 'lost' });
    slack.loseEvents(false);
    slack.say({ thread, text: 'live' });
    await expect.poll(said).toEqual(['live']);
    slack.cutSocket();
    await expect.poll(said).toEqual(['live', 'lost']);
  });

  it('does not run a missed reply that was edited since', async () => {
    const { slack, connect, addSession, said, told } = await rig();
    const thread = addSession();
    slack.edit(slack.say({ thread, text: 'ls' }), 'rm x');
    slack.say({ thread, text: 'pwd' });
    await connect();
    await expect.poll(said).toEqual(['pwd']);
    await expect.poll(told).toEqual([expect.stringContaining('edited')]);
  });

  it('reads running sessions first and ended ones never, and a thread with a live reply at once', async () => {
    const { slack, connect, addSession, answerIn, said, reads } = await rig({ rateScale: 1 }, 1);
    const last = addSession();
    const running = addSession({ state: 'running' });
    const others = Array.from({ length: 200 }, () => addSession());
    const ended = addSession({ phase: 'ended', state: 'closed', endedAt: 1 });
    for (const thread of [last, running, ...others, ended]) answerIn(thread);
    await connect();
    await until('the sweep to use up its share', () => reads().length >= 5);
    slack.say({ thread: last, text: 'now' });

    await expect.poll(said).toEqual(['now']);
    const order = reads().map((call) => call.args.ts);
    expect(order[0]).toBe(running.ts);
    expect(order).not.toContain(ended.ts);
    expect(order.length).toBeLessThan(20);
    expect(slack.violations).toEqual([]);
  });

  it('reads first the threads whose newest reply it has not seen, and no thread that is unchanged', async () => {
    const { slack, connect, addSession, answerIn, said, reads } = await rig();
    const threads = Array.from({ length: 100 }, () => addSession());
    const [missed, used] = [threads.slice(0, 3), threads.slice(3, 20)];
    for (const thread of missed) slack.say({ thread, text: thread.id });
    for (const thread of used) answerIn(thread);
    await connect();
    await until('the read-back', () => reads()[19]?.result);

    const order = reads().map(({ args }) => args.ts);
    expect(order).toEqual([...missed.toReversed(), ...used.toReversed()].map(({ ts }) => ts));
    await expect.poll(said).toEqual(['s3', 's2', 's1']);

    slack.loseEvents();
    slack.say({ thread: threads[50], text: 'second gap' });
    slack.cutSocket();
    await expect.poll(said).toContain('second gap');
    expect(reads().slice(20)).toMatchObject([{ args: { ts: threads[50].ts } }]);
  });

  it("finds a missed reply under Hero's own newer post, and under a reply that it has seen", async () => {
    const { slack, connect, addSession, answerIn, said, reads } = await rig();
    const [first, second, last] = [addSession(), addSession(), addSession()];
    answerIn(last);
    await connect();
    await until('the first read-back', () => reads()[0]?.result);
    slack.loseEvents();
    slack.say({ thread: first, text: 'under a post' });
    answerIn(first);
    slack.say({ thread: second, text: 'under a reply' });
    slack.loseEvents(false);
    slack.say({ thread: second, text: 'live' });
    await expect.poll(said).toEqual(['live']);
    slack.cutSocket();
    await expect.poll(said).toEqual(['live', 'under a reply', 'under a post']);
  });

  it.each(['fails', 'does not reach back to them'])(
    'reads each thread if the history %s',
    async (trouble) => {
      const { slack, connect, addSession, said } = await rig({ pageSize: 2 });
      for (const thread of [addSession(), addSession()]) slack.say({ thread, text: thread.id });
      if (trouble === 'fails') slack.fail('conversations.history', 500, { times: Infinity });
      else for (let n = 0; n < 6; n++) slack.botSays({ text: 'newer' });
      await connect();
      await expect.poll(said).toEqual(['s2', 's1']);
    },
  );

  it("reads the history of its sessions' channels before that of other channels", async () => {
    const { slack, connect, addSession, said } = await rig({ rateScale: 1 }, 1);
    for (let n = 0; n < 12; n++) slack.createChannel({ name: `other-${n}` });
    const channels = Array.from({ length: 8 }, (_, n) => slack.createChannel({ name: `team-${n}` }));
    for (const channel of channels) {
      addSession({ channel });
      const thread = addSession({ channel });
      if (channel === channels.at(-1)) slack.say({ channel, thread, text: 'missed' });
    }
    await connect();
    await expect.poll(said).toEqual(['missed']);
    const histories = () => slack.calls.filter(({ method }) => method === 'conversations.history');
    await until('eight histories', () => histories().length >= 8);
    expect(
      histories()
        .slice(0, 8)
        .map(({ args }) => args.channel)
        .sort(),
    ).toEqual(channels.toSorted());
    expect(slack.violations).toEqual([]);
  });

  it('lets a live reply through when the thread cannot be read, and says so', async () => {
    const { slack, connect, addSession, said } = await rig();
    const thread = addSession();
    slack.fail('conversations.replies', 500, { times: 1000 });
    const listener = await connect();
    slack.say({ thread, text: 'live' });
    await expect.poll(said, { timeout: 60_000 }).toEqual(['live']);
    expect(listener.findings()).toContainEqual(expect.objectContaining({ subject: 'Slack threads' }));
  });

  it('is not held up by a deleted thread', async () => {
    const { slack, connect, addSession, said } = await rig();
    const [kept, deleted] = [addSession(), addSession()];
    slack.deleteThread(deleted);
    slack.say({ thread: kept, text: 'missed' });
    const listener = await connect();
    await expect.poll(said).toEqual(['missed']);
    expect(listener.findings()).toMatchObject([{ level: 'ok' }]);
  });
});

describe('the connection', () => {
  it.each(['cutSocket', 'silenceSocket'])('comes back as one socket after %s', async (fault) => {
    const { slack, connect, addSession, said, reads } = await rig();
    const thread = addSession();
    const listener = await connect();
    await until('the first read-back', () => reads()[0]?.result);
    slack.loseEvents();
    slack[fault]();
    slack.say({ thread, text: 'meanwhile' });
    await expect.poll(said).toEqual(['meanwhile']);
    expect(slack.connections).toBe(1);
    expect(listener.findings()).toMatchObject([{ level: 'ok' }]);
  });

  /** Slack has asked for a new socket, and has not yet said where to get it. */
  async function refreshing(reason = 'refresh_requested') {
    const connected = await rig();
    const { slack, connect, addSession, logged } = connected;
    const thread = addSession();
    const listener = await connect();
    const readings = () => slack.calls.filter(({ method }) => method.includes('conversations'));
    const hasListed = () => readings().some(({ args, result }) => args.types === 'mpim' && result);
    await until('the first read-back', () => hasListed() && connected.reads()[0]?.result);
    const before = readings().length;
    const opening = slack.fail('apps.connections.open', 'stall');
    slack.refreshSocket(reason);
    await until('Hero to ask for a socket', () => opening.hits);
    const finish = async () => {
      opening.release();
      await until('a second hello', () => logged.filter((line) => line === 'Connected to Slack')[1]);
    };
    return { ...connected, thread, listener, finish, newReadings: () => readings().slice(before) };
  }

  it.each(['warning', 'refresh_requested'])(
    'hears the old socket until the new one is up after a %s, and reads nothing back',
    async (reason) => {
      const { slack, thread, said, listener, finish, newReadings } = await refreshing(reason);
      const during = slack.say({ thread, text: 'during' });
      await expect.poll(said).toEqual(['during']);
      await finish();
      slack.redeliver(during);
      slack.say({ thread, text: 'after' });

      await expect.poll(said).toEqual(['during', 'after']);
      expect(newReadings()).toEqual([]);
      expect(slack.connections).toBe(1);
      expect(listener.findings()).toMatchObject([{ level: 'ok' }]);
    },
  );

  it('reads back after a refresh whose old socket closed before the new one was up', async () => {
    const { slack, thread, said, listener, finish } = await refreshing();
    slack.cutSocket();
    slack.loseEvents();
    slack.say({ thread, text: 'meanwhile' });
    await finish();
    await expect.poll(said).toEqual(['meanwhile']);
    expect(slack.connections).toBe(1);
    expect(listener.findings()).toMatchObject([{ level: 'ok' }]);
  });

  it('reads back after a refresh whose old socket Slack had dropped without a word', async () => {
    const { slack, thread, said, finish } = await refreshing();
    slack.forgetSocket();
    slack.loseEvents();
    slack.say({ thread, text: 'meanwhile' });
    await finish();
    await expect.poll(said).toEqual(['meanwhile']);
  });

  it('reads back when the new socket fails while the old one is still open', async () => {
    const { slack, thread, said, finish } = await refreshing();
    await finish();
    slack.loseEvents();
    slack.say({ thread, text: 'meanwhile' });
    slack.refreshSocket('too_many_websockets');
    await expect.poll(said).toEqual(['meanwhile']);
  });

  it('closes both sockets when it stops after a refresh', async () => {
    const { slack, listener, finish } = await refreshing();
    await finish();
    expect(slack.openSockets).toBe(2);
    await listener.stop();
    await expect.poll(() => slack.openSockets, { timeout: 5000 }).toBe(0);
  });

  it('starts during an outage, and connects when it is over', async () => {
    const { slack, start } = await rig();
    slack.outage(true);
    const listener = start();
    await expect.poll(() => listener.findings()).toMatchObject([{ level: 'problem' }]);
    slack.outage(false);
    await expect.poll(() => listener.findings()).toMatchObject([{ level: 'ok' }]);
  });

  it('names a revoked token, and outlives it', async () => {
    const { slack, connect } = await rig();
    const listener = await connect();
    const restore = slack.revokeToken('app');
    await expect.poll(() => listener.findings()[0].fix).toContain('SLACK_APP_TOKEN');
    restore();
    await expect.poll(() => listener.findings()).toMatchObject([{ level: 'ok' }]);
  });

  it('warns of another daemon on the same app, until it has gone', async () => {
    const { connect, logged, slack } = await rig();
    const first = await connect();
    const second = await connect();
    expect(second.findings()).toMatchObject([
      { level: 'warning', detail: expect.stringContaining('shares') },
    ]);
    expect(logged.join()).toContain('Another daemon');

    await first.stop();
    slack.refreshSocket();
    await expect.poll(() => second.findings()).toMatchObject([{ level: 'ok' }]);
  });
});
