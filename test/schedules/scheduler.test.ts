import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { startDaemon } from '../../src/daemon.js';
import { Store } from '../../src/engine/store.js';
import { toldTo } from '../e2e/agent-thread.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const MINUTE = 60_000;

/** The daemon in this process, on a clock that stands still until the test moves it. */
async function onClock(options = {}) {
  const hero = await startHero({
    ...options,
    start: false,
    env: { HERO_LOG_LEVEL: 'error', HERO_PROFILE: 'host' },
  });
  let now = Date.parse('2027-03-12T15:00:00Z');
  let daemon;
  const rig = {
    hero,
    async start() {
      daemon = await startDaemon({ env: hero.env, cwd: hero.cwd }, () => now);
      await until('a connection', () => hero.slack.connections);
    },
    async stop() {
      await daemon?.stop();
      daemon = undefined;
      await until('the connection to close', () => !hero.slack.connections);
    },
    /** Resolves when the scheduler has seen the new time. */
    async pass(ms) {
      now += ms;
      await daemon?.scheduler.wake();
    },
    list: async () => (await hero.ask('schedules')).data,
    /** Waits for the first schedule's run to end. */
    settled: () =>
      until('the run to end', async () =>
        (await rig.list()).find(({ state, last }) => last?.at === now && state !== 'running'),
      ),
    runs: () =>
      existsSync(join(hero.repo, 'runs')) ? readFileSync(join(hero.repo, 'runs'), 'utf8').length : 0,
    slash: async (text, user) => {
      const { ack, replies } = await hero.slack.slash({ text, user });
      return hero.slack.textOf(ack?.blocks ? ack : await until('the answer', () => replies[0]));
    },
  };
  onTestFinished(async () => {
    await rig.stop();
    await hero.close();
    expect(hero.slack.violations).toEqual([]);
  });
  await rig.start();
  return rig;
}

it("runs in its user's time zone, makes one late run of the missed ones, and never starts over the one before", async () => {
  const rig = await onClock({ slack: { profiles: { UOWNER: { tz: 'America/New_York' } } } });
  const { hero } = rig;
  const thread = await hero.open('shell app');
  thread.say('!schedule “every day at 10:30” printf x >> runs; while [ -e hold ]; do sleep 0.1; done');
  expect(hero.slack.textOf(await thread.sees('Scheduled'))).toContain(
    'Next: Fri 12 Mar, 10:30 · Sat 13 Mar, 10:30 · Sun 14 Mar, 10:30 (America/New_York).',
  );

  await rig.pass(29 * MINUTE);
  expect((await rig.list())[0].state).toBe('waiting');
  await rig.pass(MINUTE);
  expect((await rig.settled()).last).toMatchObject({ outcome: 'done', session: thread.id });
  await thread.sees('Sent from a schedule');

  await rig.stop();
  await rig.pass(3 * 24 * 60 * MINUTE);
  writeFileSync(join(hero.repo, 'hold'), '');
  await rig.start();
  await thread.sees(/is late\. It was due Sat 13 Mar.*10:30, and stands for 2 more runs/);
  await thread.reaches('running');
  await rig.pass(24 * 60 * MINUTE);
  await rig.stop();
  await rig.start();
  await rig.pass(0);
  expect([rig.runs(), (await hero.session(thread.id)).waiting]).toEqual([2, 0]);

  renameSync(join(hero.repo, 'hold'), join(hero.repo, 'gone'));
  await until('the run that waited', () => rig.runs() === 3);
  hero.slack.openHome('UOWNER');
  await until('the Home tab', () =>
    /Schedules[\s\S]*printf x[\s\S]*last .*: done, late/.test(
      hero.slack.textOf(hero.slack.homeOf('UOWNER') ?? {}),
    ),
  );
  await hero.slack.click({ message: hero.slack.homeOf('UOWNER'), label: 'Remove' });
  await until('it to go', async () => (await rig.list()).length === 0);
});

it('waits for a session that is busy, and pauses after three failures in a row until it is resumed', async () => {
  const rig = await onClock();
  const thread = await rig.hero.open('shell app');
  thread.say('cat');
  await thread.reaches('running');
  const { id } = JSON.parse(
    (await rig.hero.cli('schedule', thread.id, 'every minute', 'printf x >> runs; false', '--json')).stdout,
  );
  await rig.pass(MINUTE);
  expect((await rig.list())[0].state).toBe('due');

  thread.say('!interrupt');
  await rig.settled();
  for (const state of ['waiting', 'paused']) {
    await rig.pass(MINUTE);
    expect(await rig.settled()).toMatchObject({ state, last: { outcome: 'failed', detail: 'exit code 1' } });
  }
  expect(rig.hero.slack.pings(await thread.sees(`\`${id}\` has failed 3 times in a row`))).toEqual([
    'UOWNER',
  ]);
  await rig.pass(10 * MINUTE);
  expect(rig.runs()).toBe(3);

  await thread.click('Resume schedule');
  await until('it to resume', async () => (await rig.list())[0].state === 'waiting');
  await rig.pass(MINUTE);
  await rig.settled();
  expect(rig.runs()).toBe(4);
});

it('starts a new thread for each run, with the rights that its creator has then', async () => {
  const rig = await onClock({ toml: '[repos.app]\nprofile = "workspace"\n' });
  const { hero } = rig;
  const { slack } = hero;
  expect(await rig.slash('schedule "every hour" shell app --profile host true', 'UMEMBER')).toContain(
    'Only an admin',
  );
  const [, id] = /Scheduled `(\w+)`: every hour, a new shell session in app/.exec(
    await rig.slash('schedule "every hour" shell app printf x >> runs', 'UMEMBER'),
  );
  for (const round of [1, 2]) {
    await rig.pass(60 * MINUTE);
    await rig.settled();
    expect(rig.runs()).toBe(round);
  }
  expect(await hero.sessions()).toMatchObject([
    { owner: 'UMEMBER', state: 'closed', channel: slack.channel },
    { owner: 'UMEMBER', state: 'idle', channel: slack.channel },
  ]);

  await rig.stop();
  hero.env.HERO_ALLOWED_USERS = 'UOWNER,USTRANGER';
  await rig.start();
  expect(await rig.slash(`unschedule ${id}`, 'USTRANGER')).toContain('You have no schedule');
  expect(await rig.slash('schedules', 'USTRANGER')).toContain('No schedules');
  await rig.pass(60 * MINUTE);
  expect((await rig.settled()).last.detail).toContain('not allowed to use Hero');
  await until('a direct message', () =>
    slack.messages(slack.dm('UMEMBER')).some((each) => slack.textOf(each).includes('did not run')),
  );
  expect(rig.runs()).toBe(2);
  expect(await rig.slash(`unschedule ${id.toUpperCase()}`)).toContain('Removed');
});

it("refuses another's session, a missing target and a 26th schedule, and drops one whose session ends", async () => {
  const rig = await onClock();
  const { hero } = rig;
  const thread = await hero.open('shell app');
  thread.say('!schedule "in 1 hour" true', { user: 'UMEMBER' });
  await until('a refusal', () => toldTo(hero, 'UMEMBER').includes("Only this session's owner"));
  expect(await rig.slash('schedule "in 1 hour" true')).toContain('Say what is to get the prompt');
  expect(await rig.slash('schedule in 1 hour true')).toContain('Give a time in quotes');
  for (const target of [[thread.id], ['shell', 'app']]) {
    const { stderr } = await hero.cli('schedule', ...target, 'every', 'day', 'at', '9am', 'npm', 'test');
    expect(stderr).toContain('Give a time in quotes');
  }
  expect(await rig.slash('schedule "in 1 hour" shell app --profile wrkspace true')).toMatch(
    /^[^[]*`profile` /,
  );

  const add = () => hero.ask('schedule', { session: thread.id, when: 'every hour', prompt: 'true' });
  for (let made = 0; made < 25; made++) await add();
  await expect(add()).rejects.toThrow('may have 25 schedules');
  await hero.ask('end', { session: thread.id });
  await rig.pass(0);
  expect(await rig.list()).toEqual([]);
  await thread.sees('since this session has ended');
});

it('sends no run that a restore may have lost, and does send those of a schedule made since', async () => {
  const rig = await onClock();
  const { id } = await rig.hero.open('shell app');
  const schedule = (letters) =>
    rig.hero.ask('schedule', { line: `${id} "in 1 minute" printf ${letters} >> runs` });
  await schedule('before');
  await rig.stop();
  // The lost time reaches past both runs, as it does when the clock is set back.
  const store = new Store(rig.hero.paths.database);
  store.state.set('rollback', { until: Date.parse('2027-03-12T16:00:00Z'), foundAt: 1 });
  store.close();
  await rig.start();
  await schedule('x');
  await rig.pass(MINUTE);

  await until('both results', async () => (await rig.list()).every(({ last }) => last));
  expect((await rig.list()).map(({ last }) => last.outcome).sort()).toEqual(['done', 'failed']);
  expect(rig.runs()).toBe(1);
});

it('takes a command in code formatting, an apostrophe in its time, and the exact text of the command line', async () => {
  const rig = await onClock();
  const { hero } = rig;
  const thread = await hero.open('shell app');
  thread.say("!schedule in 1 hour check what's new and what's broken");
  await thread.sees('Give a time in quotes');
  thread.say('!schedule ‘tomorrow at 9 o’clock’ `echo touch substituted`');
  await thread.sees(/Next: Sat 13 Mar, 09:00/);
  await hero.cli('schedule', thread.id, 'in 1 hour', 'echo “a” — b > replied');
  await hero.cli('schedule', 'in 1 hour', 'shell', 'app', 'echo “a” — b > started');
  await rig.pass(2 * 24 * 60 * MINUTE);

  await until('all results', async () => (await rig.list()).every(({ last }) => last?.outcome === 'done'));
  expect(existsSync(join(hero.repo, 'substituted'))).toBe(false);
  for (const name of ['replied', 'started'])
    expect(readFileSync(join(hero.repo, name), 'utf8')).toBe('“a” — b\n');
});

it('makes one run of all that fall due while its session is busy', async () => {
  const rig = await onClock();
  const thread = await rig.hero.open('shell app');
  thread.say('cat');
  await thread.reaches('running');
  await rig.hero.ask('schedule', { session: thread.id, when: 'every hour', prompt: 'printf x >> runs' });
  for (let hour = 0; hour < 3; hour++) await rig.pass(60 * MINUTE);
  thread.say('!interrupt');

  await thread.sees('stands for 2 more runs');
  await rig.settled();
  await rig.pass(0);
  expect([rig.runs(), (await rig.list())[0].state]).toEqual([1, 'waiting']);
});

it('makes the offer to continue after a usage limit once, also if the daemon died before it', async () => {
  const rig = await onClock();
  const thread = await rig.hero.open('shell app');
  await rig.stop();
  const store = new Store(rig.hero.paths.database);
  const error = 'Your usage limit is reached. Try again in 2 hours.';
  const cause = { actor: { via: 'runtime', id: 'shell' } };
  store.journal.append(thread.id, { kind: 'turn.ended', turnId: 't1', outcome: 'failed', error }, cause);
  store.close();
  await rig.start();
  await thread.click('Continue then');
  await thread.sees('Scheduled');

  await rig.stop();
  await rig.start();
  await rig.pass(0);
  const notices = await rig.hero.audit('--session', thread.id, '--kind', 'notice');
  expect(notices.filter(({ event }) => event.text.includes('The limit resets'))).toHaveLength(1);
});
