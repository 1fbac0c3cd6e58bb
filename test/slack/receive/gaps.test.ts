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
    const { slack, connect, addSession, said, reads } = await rig({ rateScale: 1 }, 1);
    const last = addSession();
    const running = addSession({ state: 'running' });
    for (let n = 0; n < 200; n++) addSession();
    const ended = addSession({ phase: 'ended', state: 'closed', endedAt: 1 });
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
  it.each(['cutSocket', 'silenceSocket', 'refreshSocket'])(
    'comes back as one socket after %s',
    async (fault) => {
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
    },
  );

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
