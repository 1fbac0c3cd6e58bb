import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { gate } from '../../support/model/index.js';
import { said, startClaude } from './claude-rig.js';

const claude = await startClaude({ shared: true });
const { rig, model } = claude;

beforeEach(() => claude.reset());
afterAll(() => claude.close());

async function startStreaming(prompt) {
  const held = gate();
  model.on(prompt, { stream: ['# Title\n', '**bold**\n', '```py\nf(**kw)\n', '```'], gate: held });
  await rig.deliver(prompt);
  await claude.waitFor('a draft', () => rig.draft?.text === '# Title\n**bold**\n');
  return held;
}

test('an answer is drafted, then told once as Markdown', async () => {
  const held = await startStreaming('stream it');
  const { messageId } = rig.draft;
  held.open();

  expect(await claude.ended()).toMatchObject({ outcome: 'done' });
  expect(rig.of('message')).toMatchObject([
    { messageId, markdown: '# Title\n**bold**\n```py\nf(**kw)\n```' },
  ]);
  expect(rig.draft).toBeUndefined();
});

test('tokens add up over turns, beside context and cost', async () => {
  await rig.turn('count');
  const first = await claude.waitFor(
    'usage',
    () => rig.session.usage?.outputTokens && rig.session.usage?.costUsd && rig.session.usage,
  );
  await rig.turn('count again');

  await expect.poll(() => rig.session.usage.inputTokens).toBeGreaterThan(first.inputTokens);
  await expect.poll(() => rig.session.usage.costUsd).toBeGreaterThan(first.costUsd);
  expect(rig.session.usage.contextPercent).toBeTypeOf('number');
  expect(rig.session.model).toMatch(/^claude-/);
});

test('what is said while the daemon is down is told once, and leaves no files', async () => {
  const held = await startStreaming('outlive me');
  await rig.restartDaemon(async () => {
    held.open();
    await claude.shows('f(**kw)');
  });

  expect(await claude.ended()).toMatchObject({ outcome: 'done' });
  expect(said(rig.events)).toHaveLength(1);
  await expect
    .poll(() => readdirSync(join(rig.dir, 'claude', 'inbox')).sort())
    .toEqual(['order.log', 'usage.json']);
});

test.each([
  ['the thread', () => Promise.all([rig.driver.interrupt(), rig.driver.interrupt()])],
  ['the terminal', () => claude.press('Escape')],
])('an interrupt from %s ends the turn and keeps its words', async (from, interrupt) => {
  await startStreaming(`stop me from ${from}`);
  await interrupt();

  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(said(rig.events)).toEqual(['# Title\n**bold**']);
  expect(said(await rig.turn('go on'))).toEqual(['You said: go on']);
});

test('an interrupt before any output leaves nothing in the composer', async () => {
  const held = gate();
  model.on('think long', async () => {
    await held.pass();
    return { say: 'Too late.' };
  });
  await rig.deliver('think long');
  await held.reached;
  await rig.driver.interrupt();

  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
  await expect.poll(() => rig.screen()).not.toMatch(/─\n❯\sthink long/);
  expect(said(await rig.turn('next'))).toEqual(['You said: next']);
});

test('an interrupt lets a queued reply run', async () => {
  await startStreaming('ramble');
  await rig.deliver('this instead', { id: 8001 });
  await rig.driver.interrupt();
  await claude.ended(1);

  expect(rig.of('turn.ended').map(({ outcome }) => outcome)).toEqual(['interrupted', 'done']);
  expect(said(rig.events).at(-1)).toContain('this instead');
  expect(rig.turnsAndInputs().slice(1)).toEqual(['started', 'ended', 8001, 'started', 'ended']);
});

test('interrupting an idle session opens nothing', async () => {
  await rig.driver.interrupt();
  await rig.driver.interrupt();
  expect(said(await rig.turn('still there'))).toEqual(['You said: still there']);
  expect(rig.of('request.opened')).toEqual([]);
});

test.each([
  ['a rate limit', { fail: 429 }, 'rate limit was hit'],
  ['a usage limit', { fail: 429, error: { message: 'Your usage limit is reached.' } }, 'when it resets'],
  ['overload', { fail: 529 }, 'overloaded'],
  ['a refused login', { fail: 401 }, '/login'],
])('%s is explained, with the way out', async (name, step, advice) => {
  model.on(`fail with ${name}`, step);
  const events = await rig.turn(`fail with ${name}`);
  expect(events.at(-1)).toMatchObject({ outcome: 'failed', error: expect.stringContaining(advice) });
  expect(said(events)).toEqual([]);
});

test('compact and clear change what the model is sent', async () => {
  await rig.turn('remember this');
  await rig.driver.compact();
  await rig.turn('after compact');
  expect(JSON.stringify(model.turns.at(-1).body)).toContain('A scripted summary');

  await rig.driver.clear();
  await expect(rig.driver.compact()).rejects.toThrow('too short');
  await rig.turn('after clear');
  expect(model.turns.at(-1).prompts.join()).not.toContain('after compact');
});
