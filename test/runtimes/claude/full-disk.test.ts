import { existsSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { claudeRuntime } from '../../../src/runtimes/claude/index.js';
import { gate } from '../../support/model/index.js';
import { onSmallDisk } from '../full-disk.js';
import { said, startClaude } from './claude-rig.js';

const disk = onSmallDisk(claudeRuntime);
const claude = await startClaude({ shared: true, runtime: disk.runtime });
const { rig, model } = claude;

beforeEach(() => claude.reset());
afterAll(() => claude.close());

/** Starts a turn that goes on with `step` once the function that this returns is called. */
async function holdTurn(prompt, step) {
  const held = gate();
  model.on(prompt, async () => {
    await held.pass();
    return step;
  });
  await rig.deliver(prompt);
  await held.reached;
  return held.open;
}

test('an interrupt withdraws a request that could not be stored', async () => {
  const goOn = await holdTurn('ask late', { run: 'touch unasked' });
  await disk.whileFull(async () => {
    goOn();
    await claude.shows('esc to cancel');
    await rig.driver.interrupt();
    await claude.shows('Interrupted');
  });
  await rig.driver.catchUp();

  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(rig.of('request.closed')).toMatchObject([{ how: 'withdrawn' }]);
  expect(rig.of('step').at(-1).status).toBe('failed');
  expect(existsSync(join(claude.cwd, 'unasked'))).toBe(false);
  expect(said(await rig.turn('room again'))).toEqual(['You said: room again']);
});

test('an interrupt withdraws an open request, though its hook cannot be answered', async () => {
  model.on('ask early', { run: 'touch unanswered' });
  await rig.deliver('ask early');
  const { requestId } = await claude.request();
  await disk.whileFull(() => rig.driver.interrupt());
  await rig.driver.catchUp();

  expect(await claude.closed(requestId)).toMatchObject({ how: 'withdrawn' });
  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
});

test('with its status file left empty, an interrupt before any output still ends the turn', async () => {
  await holdTurn('think long', { say: 'Too late.' });
  await claude.shows('esc to interrupt');
  truncateSync(join(claude.home, '.claude', 'sessions', `${rig.checkpoint.pid}.json`));
  await claude.press('Escape');

  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(said(await rig.turn('next'))).toEqual(['You said: next']);
});
