import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { joinMachine, simulateMachine, startHub } from '../support/fleet.js';
import { until } from '../support/until.js';

test("a machine that is online and does not answer lets go of its callers, and of the hub's own schedules", async () => {
  const hub = await startHub();
  onTestFinished(() => hub.close());
  const machine = await simulateMachine(hub, 'stuck');
  machine.onRun = () => new Promise(() => {});
  machine.session('stckxx');
  await machine.copied();
  const shell = await hub.open('shell app');

  await hub.ask('schedule', { when: 'in 1 second', session: 'stckxx', prompt: 'true' });
  await until('the scheduled run', () => machine.calls.some(({ method }) => method === 'run'));
  await hub.ask('schedule', { when: 'in 1 second', session: shell.id, prompt: 'echo own-$((1))' });
  const [sent] = await Promise.all([
    hub.ask('send', { session: 'stckxx', text: 'true' }),
    expect(hub.ask('screen', { session: 'stckxx' })).rejects.toThrow('`stuck` did not answer'),
  ]);
  expect(sent.text).toContain('`stuck` has not answered yet. This waits for it.');
  await shell.sees('own-1');
}, 180_000);

test('a run for a machine that goes offline, or is offline, waits for it and runs once, and a turn there says why it is silent', async () => {
  const hub = await startHub();
  onTestFinished(() => hub.close());
  const laptop = await joinMachine(hub, 'laptop');
  const schedule = (letter) =>
    hub.ask('schedule', { line: `"in 1 second" shell app --on laptop printf ${letter} >> runs` });
  const states = async () => (await hub.ask('schedules')).data.map(({ state }) => state).join();
  const shell = await hub.open('shell app --on laptop');
  shell.say('cat');
  await shell.reaches('running');
  await laptop.kill();
  await schedule('a');
  await hub.sees('laptop', false);
  await schedule('b');
  await until('both to be due', async () => (await states()) === 'due,due');
  await until('the notice', () => shell.text().includes('`laptop` is offline. If it is awake'), 60_000);

  await laptop.start();
  await shell.sees('`laptop` was offline, and is back');
  await until('both to be done', async () => (await states()) === 'done,done');
  expect((await hub.ask('schedules')).data.map(({ last }) => last.outcome)).toEqual(['done', 'done']);
  expect([...readFileSync(join(laptop.repo, 'runs'), 'utf8')].sort()).toEqual(['a', 'b']);
});
