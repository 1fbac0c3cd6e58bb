import { expect, onTestFinished, test } from 'vitest';
import { simulateMachine, startHub } from '../support/fleet.js';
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
