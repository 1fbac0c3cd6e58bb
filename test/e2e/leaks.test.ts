import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { spawn } from 'node-pty';
import { expect, onTestFinished, test } from 'vitest';
import { Store } from '../../src/engine/store.js';
import { createRepo, HERO_BIN, startHero } from '../support/hero.js';
import { until } from '../support/until.js';

async function rig(env = {}, options = {}) {
  const hero = await startHero({ env: { HERO_PROFILE: 'host', ...env }, ...options });
  onTestFinished(() => hero.close());
  return hero;
}

function databaseBytes({ home }) {
  const files = readdirSync(home).filter((name) => name.startsWith('hero.db'));
  return files.map((name) => readFileSync(join(home, name), 'latin1')).join();
}

test('a password that is sent from the command line reaches neither the thread nor the database', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  await hero.cli('send', thread.id, 'read -sp "Password: " secret');
  await thread.sees('Password:');

  expect(await hero.cli('send', thread.id, 'open-sesame', '--wait')).toMatchObject({ code: 1 });
  await thread.sees('Not delivered (input from the command line). The program is asking for a password');

  expect(thread.text()).toMatch(/Sent from the command line\n.*read -sp/);
  expect(JSON.stringify(hero.slack.calls)).not.toContain('open-sesame');
  await expect.poll(() => databaseBytes(hero.paths).includes('open-sesame')).toBe(false);
});

test("a secret on a shell's screen is not in its checkpoint, nor in one that an older Hero stored", async () => {
  const secret = 'correct-horse-battery-staple';
  const hero = await rig({ HERO_PASS_ENV: 'PHRASE', PHRASE: secret });
  const thread = await hero.open('shell app');
  thread.say('echo "it is $PHRASE"; read line');
  await thread.sees('it is [redacted]');
  thread.say('go on');
  await thread.reaches('idle');
  await hero.kill();
  expect(databaseBytes(hero.paths)).not.toContain(secret);

  const store = new Store(hero.paths.database);
  onTestFinished(() => store.close());
  store.checkpoints.set(thread.id, { ...store.checkpoints.get(thread.id), old: secret });
  store.db.run(`DELETE FROM engine_state WHERE key = 'checkpointsRedacted'`);
  await hero.start();
  expect(JSON.stringify(store.checkpoints.get(thread.id))).not.toContain(secret);
});

test('a link that signs in is printed at a terminal, and never in a log', async () => {
  const hero = await rig({}, { slack: false });
  await until('the dashboard', () => hero.log.includes('`hero dashboard` prints a link'));
  expect(hero.log).not.toContain('/sign-in/');
  await hero.kill();

  const terminal = spawn(process.execPath, [HERO_BIN, 'serve'], { cwd: hero.cwd, env: hero.env, cols: 200 });
  onTestFinished(() => terminal.kill('SIGKILL'));
  let shown = '';
  terminal.onData((text) => {
    shown += text;
  });
  const link = await until('the link', () => /http:\S+sign-in\/\w+/.exec(shown)?.[0]);
  expect((await fetch(link, { redirect: 'manual' })).headers.has('set-cookie')).toBe(true);
});

test('a call that keeps failing is in the journal once', async () => {
  const hero = await rig();
  const thread = await hero.open('shell app');
  const fault = hero.slack.fail('chat.postMessage', 'is_archived', { times: 4 });
  thread.say('echo out$((1+1))');
  await thread.sees('out2');

  expect(fault.hits).toBe(4);
  const failures = (await hero.audit('--kind', 'slack.sent')).filter(({ event }) => event.error);
  expect(failures).toHaveLength(1);
});

test('a session that stays stopped is ended, and one that runs or has a schedule is not', async () => {
  const hero = await rig({ HERO_END_STOPPED_DAYS: '0.00001' });
  const [stopped, live] = [await hero.open('shell app'), await hero.open('shell app')];
  const scheduled = await hero.open('shell app');
  await hero.ask('schedule', { session: scheduled.id, when: 'in 2 months', prompt: 'true' });
  await hero.ask('stop', { session: scheduled.id });
  await hero.ask('stop', { session: stopped.id });

  await expect.poll(async () => (await hero.ask('supervise')).data.ended).toEqual([stopped.id]);
  await stopped.sees('`HERO_END_STOPPED_DAYS` sets that time');
  expect((await hero.session(stopped.id)).endedAt).toBeDefined();
  expect(await hero.session(live.id)).toMatchObject({ state: 'ready' });
  expect((await hero.session(scheduled.id)).endedAt).toBeFalsy();
});

test('a repo whose folder is missing costs only itself, until it is back', async () => {
  const hero = await rig({}, { slack: false, start: false });
  const [mount, disk] = ['mount', 'disk'].map((name) => join(hero.root, name));
  hero.env.HERO_REPOS += `,far=${join(mount, 'far')}`;
  await hero.start();

  const refusal = await hero.cli('start', 'shell', 'far');
  expect(refusal).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/`far` is unavailable.*does not exist/),
  });
  expect((await hero.cli('doctor')).stdout).toContain('✗ repo far');
  expect(await hero.cli('start', 'shell', 'app')).toMatchObject({ code: 0 });

  mkdirSync(disk);
  createRepo(join(disk, 'far'), hero.env);
  symlinkSync(disk, mount);
  const { data } = await hero.ask('start', { runtime: 'shell', repo: 'far' });
  expect(await hero.reaches(data.id, 'ready')).toMatchObject({ cwd: join(disk, 'far') });

  renameSync(disk, `${disk}-away`);
  await hero.restart();
  await hero.cli('send', data.id, 'echo still$((1+1))');
  await expect.poll(async () => (await hero.cli('transcript', data.id)).stdout).toContain('still2');
});
