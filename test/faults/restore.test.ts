import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/store/database.js';
import { startHero } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';

async function rig(options = {}) {
  const hero = await startHero({ env: { HERO_PROFILE: 'host' }, ...options });
  onTestFinished(() => hero.close());
  const { database, home } = hero.paths;
  const backup = join(hero.root, 'backup');
  mkdirSync(backup);
  const removeDatabase = () => {
    for (const side of ['', '-wal', '-shm']) rmSync(database + side, { force: true });
  };

  return Object.assign(hero, {
    runs: () => (existsSync(join(hero.repo, 'runs')) ? readFileSync(join(hero.repo, 'runs'), 'utf8') : ''),
    toAdmin: () => hero.slack.messages(hero.slack.dm('UOWNER')).map(hero.slack.textOf).join('\n'),
    backUp() {
      const db = connect(database, { readonly: true });
      db.prepare('VACUUM INTO ?').run(join(backup, 'hero.db'));
      db.close();
      copyFileSync(join(home, 'journal-head'), join(backup, 'journal-head'));
    },
    /** `power`: all processes die too. `unnoticed`: the head file goes back with the database. */
    async restore({ power = false, unnoticed = false, empty = false, meanwhile = () => {} } = {}) {
      await hero.kill();
      if (power) await hero.tmux.kill();
      removeDatabase();
      if (empty) writeFileSync(database, '');
      else copyFileSync(join(backup, 'hero.db'), database);
      if (unnoticed) copyFileSync(join(backup, 'journal-head'), join(home, 'journal-head'));
      await meanwhile();
      await hero.restart();
    },
  });
}

async function run(thread, word) {
  const message = thread.say(`echo ${word} >> runs; echo "did ${word}"`);
  await thread.sees(`did ${word}\n`);
  return message;
}

describe('a reply that ran in the time that the database has lost', () => {
  const evidence = {
    'the head file': { fail: ['reactions.add', 'chat.postMessage'], unnoticed: false },
    'its 👀': { fail: ['chat.postMessage'], unnoticed: true },
    'its answer': { fail: ['reactions.add'], unnoticed: true },
  };

  test.each(Object.entries(evidence))(
    'asks first, when all that shows it is %s',
    async (_what, { fail, unnoticed }) => {
      const hero = await rig();
      const thread = await hero.open('shell app');
      hero.backUp();
      const faults = fail.map((method) => hero.slack.fail(method, 'drop-request', { times: Infinity }));
      const message = thread.say('echo x >> runs; echo did');
      await until('it to run', () => hero.runs());
      if (!fail.includes('reactions.add'))
        await until('its mark', () => hero.slack.reactionsOf(message).length);
      if (!fail.includes('chat.postMessage')) await thread.sees('did');

      await hero.restore({ power: true, unnoticed, meanwhile: () => faults.map((fault) => fault.release()) });
      expect(hero.slack.textOf(await thread.button('Allow'))).toContain('may have run already');
      await run(thread, 'later');
      expect(hero.runs()).toBe('x\nlater\n');

      await thread.click('Allow');
      await expect.poll(hero.runs).toBe('x\nlater\nx\n');
      expect(hero.slack.violations).toEqual([]);
    },
  );

  test('is not run by a verb either, and only the newest of many get a card', async () => {
    const hero = await rig();
    const thread = await hero.open('shell app');
    hero.backUp();
    const replies = [];
    for (let index = 0; index < 8; index++) replies.push(await run(thread, index));
    thread.say('!key Enter');
    await thread.sees('Pressed');
    await until('the marks', () => replies.every((reply) => hero.slack.reactionsOf(reply).length));
    const before = hero.runs();

    await hero.restore();
    await thread.sees('`key` was not run now');
    expect(thread.text()).toContain('no record of 4 older messages');
    expect(
      thread.replies().filter((message) => hero.slack.buttonsOf(message).includes('Allow')),
    ).toHaveLength(4);
    expect(hero.runs()).toBe(before);
  });
});

test('after a restore the live shell goes on, a new reply runs once, and the admin is told', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  thread.say('kept=yes');
  await thread.sees('Done');
  const { url } = (await hero.ask('dashboard')).data;
  hero.backUp();
  await hero.cli('send', thread.id, 'echo cli >> runs', '--wait');

  await hero.restore({ meanwhile: () => thread.say('echo "down $kept" >> runs') });
  await run(thread, 'after');
  expect(hero.runs()).toBe('cli\ndown yes\nafter\n');
  expect(thread.text()).toContain('database has lost its last');
  await expect.poll(hero.toAdmin).toContain('database has lost its last');
  expect((await fetch(url, { redirect: 'manual' })).headers.get('location')).toBe('/?link=spent');
  expect(await hero.cli('audit', 'verify')).toMatchObject({ code: 0 });

  await hero.restart();
  await run(thread, 'again');
  expect(thread.text().match(/database has lost/g)).toHaveLength(1);
  expect(hero.toAdmin().match(/database has lost/g)).toHaveLength(1);
});

test("a denial's reason does not overtake a reply that the agent holds and the database has lost", async () => {
  const hero = await rig({ env: {} });
  const thread = await hero.open('claude app');
  const held = gate();
  hero.model.on('first words', [{ stream: ['Looking.\n\n', 'Now.'], gate: held }, { run: 'touch denied' }]);
  thread.say('first words');
  await held.reached;
  await thread.reaches('running');
  hero.backUp();
  const early = thread.say('the early reply');
  await until('its receipt', () => hero.slack.reactionsOf(early).length > 0);

  await hero.restore();
  await thread.sees('may have run already');
  held.open();
  const card = await thread.sees(/Run a command.*touch denied/s);
  thread.say('the late reply');
  await thread.sees('is held');
  await hero.slack.click({ message: card, label: 'Deny' });

  const sent = () => hero.model.turns.map(({ body }) => JSON.stringify(body));
  const first = await until('the late reply', () => sent().find((body) => body.includes('the late reply')));
  expect(first).toMatch(/the early reply.*the late reply/);
});

test('input that waited in the backup asks before it runs, and an old button allows nothing new', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  await hero.ask('pause', { session: thread.id });
  await hero.ask('send', { session: thread.id, text: 'echo held >> runs' });
  hero.backUp();
  await hero.ask('resume', { session: thread.id });
  await until('it to run', () => hero.runs());
  await hero.ask('send', { session: thread.id, text: 'echo first >> runs; false && rm -rf ~' });
  const oldCard = structuredClone(await thread.button('Allow'));

  await hero.restore();
  await hero.ask('resume', { session: thread.id });
  await thread.sees('may have run already');
  await hero.ask('send', { session: thread.id, text: 'echo second >> runs; false && rm -rf ~' });
  await thread.sees('echo second');
  await hero.slack.click({ message: oldCard, label: 'Allow', stale: true });
  await expect.poll(() => hero.slack.ephemerals.map(hero.slack.textOf).join()).toContain('already settled');
  expect((await hero.session(thread.id)).requests).toHaveLength(2);
  expect(hero.runs()).toBe('held\n');
});

test('text that waited in the backup to be typed into a program does not become a command', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  await hero.ask('pause', { session: thread.id });
  await hero.ask('type', { session: thread.id, text: 'echo typed >> runs' });
  hero.backUp();
  await hero.ask('title', { session: thread.id, text: 'Lost' });

  await hero.restore();
  await hero.ask('resume', { session: thread.id });
  await thread.click('Allow');
  await until('its receipt', async () => (await hero.audit('--kind', 'input.dispatched')).length > 0);
  await run(thread, 'after');
  expect(hero.runs()).toBe('after\n');
});

test('a program that was started again since the backup is replaced, and one that was paused since goes on', async () => {
  const hero = await rig();
  const [restarted, paused] = [await hero.open('shell app'), await hero.open('shell app')];
  hero.backUp();
  await hero.ask('stop', { session: restarted.id });
  await hero.ask('resume', { session: restarted.id });
  await restarted.reaches('idle');
  await hero.ask('pause', { session: paused.id });

  await hero.restore();
  await restarted.sees('Starting a fresh shell');
  await run(restarted, 'one');
  await run(paused, 'two');
});

test('a session that was revived since the backup is told so, and its program is spared', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  await hero.ask('stop', { session: thread.id });
  hero.backUp();
  await hero.ask('resume', { session: thread.id });
  await thread.reaches('idle');

  await hero.restore();
  await thread.sees('was revived in that time');
  expect((await hero.ask('supervise')).data.strays).toEqual([]);
  await run(thread, 'anew');
});

test('a password that was refused is not quoted after a restore', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  thread.say('read -sp "Password: " secret');
  await thread.sees('Password:');
  hero.backUp();
  thread.say('open-sesame');
  await thread.sees('asking for a password');

  await hero.restore();
  thread.say('!interrupt');
  await thread.sees('Interrupted');
  expect(JSON.stringify([thread.text(), await hero.audit()])).not.toContain('open-sesame');
});

test.each([
  ['a backup that does not know it', {}],
  ['an emptied database', { empty: true }],
])('the thread of a lost session gets a notice, and its terminal is spared: %s', async (_what, how) => {
  const hero = await rig({ env: { HERO_PROFILE: 'host' }, toml: '[defaults]\nruntime = "shell"\n' });
  hero.backUp();
  const thread = await hero.open('shell app');
  const dm = hero.slack.dm('UOWNER');
  const root = hero.slack.say({ channel: dm, text: 'echo dm >> runs' });
  await until('its mark', () => hero.slack.reactionsOf(root).length);
  const chatter = hero.slack.say({ text: 'Lunch?' });

  await hero.restore(how);
  hero.slack.say({ thread: chatter, text: 'Yes' });
  thread.say('echo lost >> runs');
  hero.slack.say({ channel: dm, thread: root, text: 'echo lost >> runs' });
  const notice = hero.slack.textOf(await thread.sees('Replies here do not run'));
  expect(notice).toContain(`hero attach ${thread.id}`);
  await expect
    .poll(() => hero.slack.textOf(hero.slack.thread(root).at(-1)))
    .toContain('Replies here do not run');

  expect(hero.slack.thread(chatter)).toHaveLength(2);
  expect(await hero.sessions()).toEqual([]);
  expect(hero.runs()).toBe('dm\n');
  expect((await hero.ask('supervise')).data.strays).toEqual([]);
  expect(await thread.pane()).toBeDefined();
  expect((await hero.cli('doctor')).stdout).toMatch(new RegExp(`! database: .*\\n.*${thread.id}`));
  expect(hero.log).toContain(how.empty ? 'database was empty' : 'database has lost');
});

test('an emptied database is noticed with no head file, and by a pass that runs with the daemon down', async () => {
  const hero = await rig({ slack: false });
  const { id } = (await hero.ask('start', { runtime: 'shell', repo: 'app' })).data;
  await hero.reaches(id, 'ready');

  await hero.restore({
    empty: true,
    async meanwhile() {
      rmSync(join(hero.paths.home, 'journal-head'));
      expect(JSON.parse((await hero.cli('supervise', '--json')).stdout).strays).toEqual([]);
    },
  });
  await expect.poll(() => hero.log).toContain('database was empty');
  expect(await hero.tmux.survey()).toHaveLength(1);
});
