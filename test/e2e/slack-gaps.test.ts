import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

let hero: Awaited<ReturnType<typeof startHero>>;
let thread: Awaited<ReturnType<typeof hero.open>>;

beforeAll(async () => {
  hero = await startHero({ slack: { pageSize: 5 } });
  thread = await hero.open('shell app');
});
afterAll(() => hero.close());

const append = (word, file) => thread.say(`echo ${word} >> ${file}`);
const linesOf = (name) => () =>
  existsSync(join(hero.repo, name)) ? readFileSync(join(hero.repo, name), 'utf8').trim().split('\n') : [];

it('recovers a reply that was sent into a silent socket, and ends with one socket', async () => {
  hero.slack.silenceSocket();
  const message = append('meanwhile', 'silent');
  await expect.poll(linesOf('silent')).toEqual(['meanwhile']);
  hero.slack.redeliver(message);
  append('after', 'silent');

  await expect.poll(linesOf('silent')).toEqual(['meanwhile', 'after']);
  expect(hero.slack.connections).toBe(1);
  expect(hero.log).not.toContain('Another daemon');
});

it('recovers a reply that was sent while the machine slept', async () => {
  hero.process.kill('SIGSTOP');
  hero.slack.silenceSocket();
  append('asleep', 'slept');
  const wakeAt = Date.now() + 11_000;
  await until('the sleep to be long enough to notice', () => Date.now() > wakeAt);
  hero.process.kill('SIGCONT');

  await expect.poll(linesOf('slept')).toEqual(['asleep']);
  expect(hero.slack.connections).toBe(1);
});

it('runs what was sent while it was dead, in order and ahead of what is sent next', async () => {
  const words = Array.from({ length: 12 }, (_, n) => `w${n}`);
  await hero.kill();
  await until('the socket to close', () => !hero.slack.connections);
  const missed = words.map((word) => append(word, 'dead'));
  await hero.start();
  append('live', 'dead');
  for (const message of missed) hero.slack.redeliver(message);
  append('last', 'dead');

  await expect.poll(linesOf('dead')).toEqual([...words, 'live', 'last']);
});

it('runs what was sent during an outage', async () => {
  hero.slack.outage(true);
  append('during', 'outage');
  const doctor = async () => JSON.stringify(await hero.ask('doctor'));
  await expect.poll(doctor).toContain('Not connected');
  hero.slack.outage(false);
  await expect.poll(linesOf('outage')).toEqual(['during']);
});

it('asks before it runs a reply that is over ten minutes old', async () => {
  thread.say('echo late >> old', { ageSeconds: 11 * 60 });
  await thread.sees('minutes ago');
  expect(linesOf('old')()).toEqual([]);
  await thread.click('Allow');
  await expect.poll(linesOf('old')).toEqual(['late']);
});

it('still answers /hero doctor when the bot token is revoked, and names it', async () => {
  const restore = hero.slack.revokeToken();
  await hero.slack.slash({ text: 'doctor' });
  await expect.poll(() => hero.slack.ephemerals.map(hero.slack.textOf).join()).toContain('SLACK_BOT_TOKEN');
  restore();
});

it('closes its socket and exits cleanly on SIGTERM', async () => {
  expect(await hero.kill('SIGTERM')).toBe(0);
  await expect.poll(() => hero.slack.connections).toBe(0);
});
