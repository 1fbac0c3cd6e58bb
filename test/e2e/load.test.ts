import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Store } from '../../src/engine/store.js';
import { spoolEnd } from '../../src/host/capture/spool.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const MB = 1024 * 1024;

const firstNumber = (program, ...args) =>
  Number.parseInt(execFileSync(program, args, { encoding: 'utf8' }), 10);

it('keeps disk, journal and memory bounded under `yes`, says how much went, and interrupts it', async () => {
  const hero = await startHero();
  onTestFinished(() => hero.close());
  const [thread, other] = [await hero.open('shell app'), await hero.open('shell app')];
  const store = new Store(hero.paths.database);
  onTestFinished(() => store.close());
  const spool = join(hero.paths.sessions, thread.id, 'spool');
  const printed = (bytes) => until('more output', async () => (await spoolEnd(spool)) > bytes, 90_000);

  thread.say(`yes ${'y'.repeat(20)}`);
  await thread.sees(/[\d.]+ MB skipped/, 90_000);
  const [start, rowsBefore] = [await spoolEnd(spool), store.journal.lastSeq()];
  await printed(start + 100 * MB);

  // A few glances, each a handful of entries. Reading on would add at least eight entries a second.
  expect(store.journal.lastSeq() - rowsBefore).toBeLessThan(40);
  expect(firstNumber('du', '-sk', spool) * 1024).toBeLessThan(20 * MB);
  expect(firstNumber('du', '-sk', hero.home) * 1024).toBeLessThan(60 * MB);
  expect(firstNumber('ps', '-o', 'rss=', '-p', `${hero.process.pid}`) * 1024).toBeLessThan(500 * MB);

  other.say('echo other-$((1))');
  await other.sees('other-1');

  thread.say('!interrupt');
  await thread.sees(/\d{3}[\d.]* MB skipped.*Interrupted/);
  thread.say('echo after-$((1))');
  await thread.sees('after-1');
  expect(hero.slack.files[0].content).toMatch(/^\[[\d.]+ MB skipped/m);
  expect(thread.replies().length).toBeLessThanOrEqual(5);
  expect(hero.slack.violations).toEqual([]);
});

it('runs nothing for idle sessions but one tmux call a heartbeat', async () => {
  const hero = await startHero({ start: false, env: { HERO_HEARTBEAT_SECONDS: '1' } });
  onTestFinished(() => hero.close());
  const [spies, log] = [join(hero.root, 'spies'), join(hero.root, 'calls')];
  mkdirSync(spies);
  for (const program of ['tmux', 'git', 'ps', 'stty']) {
    const real = execFileSync('which', [program], { encoding: 'utf8' }).trim();
    const note = `[ "$PPID" = "$(cat '${log}.pid')" ] && echo ${program} "$4" >> '${log}'`;
    writeFileSync(join(spies, program), `#!/bin/sh\n${note}\nexec '${real}' "$@"\n`, { mode: 0o755 });
  }
  writeFileSync(`${log}.pid`, '');
  hero.env.PATH = `${spies}:${hero.env.PATH}`;
  await hero.start();
  await Promise.all(['shell app', 'shell app', 'shell app', 'claude app'].map((words) => hero.open(words)));

  writeFileSync(log, '');
  writeFileSync(`${log}.pid`, `${hero.process.pid}`);
  const calls = () => readFileSync(log, 'utf8').split('\n').slice(0, -1);
  await until(
    () => `the starts to settle: ${calls()}`,
    () => calls().slice(-2).join() === 'tmux list-sessions,tmux list-sessions',
  );

  const since = performance.now();
  writeFileSync(log, '');
  await until('three heartbeats', () => calls().length >= 3);
  expect(new Set(calls())).toEqual(new Set(['tmux list-sessions']));
  expect(calls().length).toBeLessThanOrEqual((performance.now() - since) / 1000 + 2);
});
