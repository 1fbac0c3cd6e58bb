import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { HeroError } from '../../../src/domain/errors.js';
import { gate } from '../../support/model/index.js';
import { until } from '../../support/until.js';
import { otherClient, startCodex } from './codex-rig.js';

/** The scripted model answers a compaction at once. This relay before it can hold one. */
let heldCompaction: ReturnType<typeof gate> | undefined;
const relay = createServer(async (incoming, outgoing) => {
  const body = await buffer(incoming);
  if (body.includes('CONTEXT CHECKPOINT COMPACTION')) await heldCompaction?.pass();
  const { method, headers } = incoming;
  request(`${model.url}${incoming.url}`, { method, headers }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
  })
    .on('error', () => outgoing.destroy())
    .end(body);
});
await once(relay.listen(0, '127.0.0.1'), 'listening');

function prepare(folder) {
  const file = join(folder, 'config.toml');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/(?<=127\.0\.0\.1:)\d+/, relay.address().port));
}

const checkpoints = [];
const alter = (context) => ({
  ...context,
  report(events, checkpoint) {
    checkpoints.push(checkpoint);
    context.report(events, checkpoint);
  },
});

const codex = await startCodex({ shared: true, prepare, alter });
const { rig, model } = codex;
let since = codex.mark();
const said = () => since('message').map(({ markdown }) => markdown);
const compactions = () => model.requests.filter(({ kind }) => kind === 'compaction').length;

/** Resolves once Codex waits for the model. `outcome` is what `compact` resolves or rejects with. */
async function hangCompaction() {
  await rig.turn('something to compact');
  codex.mark();
  heldCompaction = gate();
  const outcome = rig.driver.compact().catch((error) => error);
  await heldCompaction.reached;
  await codex.next('step');
  return { outcome };
}

beforeAll(() => rig.ready());
beforeEach(() => {
  since = codex.mark();
});
afterEach(() => {
  vi.useRealTimers();
  heldCompaction = undefined;
});
afterAll(async () => {
  relay.close().closeAllConnections();
  await codex.close();
});

test.each([
  ['clear', (driver) => driver.clear()],
  ['compact', (driver) => driver.compact()],
  ['model', (driver) => driver.setModel('gpt-6.2-sol')],
  ['plan', (driver) => driver.setPlanMode(false)],
])('%s straight after a prompt waits for its turn, and a wake follows', async (verb, act) => {
  const held = gate();
  model.on(`before ${verb}`, { stream: ['The ', 'answer'], gate: held });
  await rig.deliver(`before ${verb}`);
  expect(await act(rig.driver)).toBe('busy');
  expect(rig.session.turnId).toBeDefined();

  const { wakes } = rig;
  held.open();
  await until('a wake', () => rig.wakes > wakes);
  expect([said(), rig.session.turnId]).toEqual([['The answer'], undefined]);
  expect(await act(rig.driver)).toBeUndefined();
});

test('an action waits for a turn that another client has just begun', async () => {
  const held = gate();
  model.on('from elsewhere', { stream: ['a', 'b'], gate: held });
  const client = await otherClient(rig);
  await client.call('turn/start', { input: [{ type: 'text', text: 'from elsewhere' }] });

  expect(await rig.driver.clear()).toBe('busy');
  held.open();
  await codex.next('turn.ended');
});

test('an interrupt ends a compaction that hangs, and the next one is tried afresh', async () => {
  const { outcome } = await hangCompaction();
  await rig.driver.interrupt();

  expect((await outcome).message).toContain('was interrupted');
  expect(since('step').map(({ status }) => status)).toEqual(['running', 'failed']);
  heldCompaction = undefined;
  const before = compactions();
  await rig.driver.compact();
  expect(compactions()).toBe(before + 1);
});

test.each(['the same', 'the next'])('%s daemon ends a compaction at its deadline', async (daemon) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  let { outcome } = await hangCompaction();
  if (daemon === 'the next') await rig.restartDaemon().then(() => rig.ready());
  // No call may be under way, or its own deadline would pass too.
  await rig.driver.answer('none', { type: 'deny' });
  vi.advanceTimersByTime(10 * 60_000);

  expect((await codex.next('turn.ended')).outcome).toBe('interrupted');
  if (daemon === 'the next') outcome = rig.driver.compact().catch((error) => error);
  expect((await outcome).message).toContain('in 10 minutes');
});

test('a compaction that is offered again after a restart runs once', async () => {
  const before = compactions();
  const { outcome } = await hangCompaction();
  await rig.restartDaemon();
  // A refusal would settle the action, although Codex goes on with it.
  expect(await outcome).not.toBeInstanceOf(HeroError);
  expect(await rig.driver.compact()).toBe('busy');

  heldCompaction.open();
  await codex.next('turn.ended');
  expect(await rig.driver.compact()).toBeUndefined();
  await rig.restartDaemon();
  expect(await rig.driver.compact()).toBeUndefined();
  expect(compactions()).toBe(before + 1);
});

test('a compaction that is interrupted after a restart is not begun again', async () => {
  await hangCompaction();
  await rig.restartDaemon();
  await rig.driver.interrupt();
  await codex.next('turn.ended');

  await expect(rig.driver.compact()).rejects.toThrow('was interrupted');
});

test('a clear that is cut short is not taken for a move of the terminal, and can be done again', async () => {
  await rig.turn('to be forgotten');
  const client = await otherClient(rig);
  const cutShort = rig.driver.clear().catch((error) => error);
  await client.gets('thread/started');
  await rig.restartDaemon(async () => {
    await cutShort;
    // The last one that was stored before Codex made the thread.
    rig.checkpoint = checkpoints.findLast(({ clearing }) => clearing);
  });

  expect(await rig.driver.clear()).toBeUndefined();
  await rig.turn('afresh');
  expect(model.turns.at(-1).prompts).toEqual(['afresh']);
  expect(since('notice')).toEqual([]);
  await codex.shows('You said: afresh');
});
