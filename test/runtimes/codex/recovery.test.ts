import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate } from '../../support/model/index.js';
import { until } from '../../support/until.js';
import { killServer, otherClient, startCodex } from './codex-rig.js';

const ONCE = { type: 'allow', scope: 'once' };
const said = (rig) => rig.of('message').map(({ markdown }) => markdown);

/** Runs whole turns as another client of the app-server. */
async function talkBehindTheBack(rig, prompts) {
  const client = await otherClient(rig);
  for (const text of prompts) {
    await client.call('turn/start', { input: [{ type: 'text', text }] });
    await client.gets('turn/completed');
  }
}

test('all that happened while the daemon was down is told once, in order, over several pages', async () => {
  const { rig, model, shows, type } = await startCodex();
  const held = gate();
  const prompts = Array.from({ length: 45 }, (_, n) => `missed ${n}`);
  model.on('slow', [{ say: 'before' }, { stream: ['af', 'ter'], gate: held }]);
  await rig.deliver('slow');
  await until('the draft', () => rig.draft?.text === 'af');

  await rig.restartDaemon(async () => {
    held.open();
    await shows('Worked for');
    await talkBehindTheBack(rig, prompts);
    await shows('You said: missed 44');
    await type('/clear');
    await until('a clear screen', async () => !(await rig.screen()).includes('missed'));
    await type('in the new one');
    await shows('You said: in the new one');
  });
  await rig.ready();
  await rig.restartDaemon();
  await until('the end', () => !rig.session.turnId);
  await rig.turn('back');

  const typed = [...prompts, 'in the new one'];
  expect(said(rig)).toEqual(['before', 'after', ...[...typed, 'back'].map((text) => `You said: ${text}`)]);
  expect(rig.of('prompt.typed').map(({ text }) => text)).toEqual(typed);
  expect([rig.of('turn.started').length, rig.of('turn.ended').length]).toEqual([48, 48]);
});

test('an input whose fate is unknown is sent only if it did not arrive', async () => {
  const { rig, model, next } = await startCodex();
  await rig.ready();
  const { checkpoint } = rig;
  await rig.deliver('arrived', { id: 101 });
  await next('turn.ended');
  await rig.restartDaemon(() => Object.assign(rig, { checkpoint }));
  await rig.deliver('arrived', { id: 101, maybeSent: true });

  const held = gate();
  model.on('never arrived', { stream: ['a', 'b'], gate: held });
  await rig.deliver('never arrived', { id: 102, maybeSent: true });
  await held.reached;
  await rig.deliver('not read yet', { id: 103 });
  await rig.restartDaemon();
  await rig.deliver('not read yet', { id: 103, maybeSent: true });
  held.open();
  await until('the answer', () => said(rig).includes('You said: not read yet') && !rig.session.turnId);
  await rig.turn('last');

  expect(model.prompts).toEqual(['arrived', 'never arrived', 'not read yet', 'last']);
});

test('daemon restarts in the middle of a burst lose and repeat nothing', async () => {
  const { rig, model } = await startCodex();
  const replies = Array.from({ length: 30 }, (_, n) => `reply ${n}`);
  await rig.ready();
  for (const [id, text] of replies.entries()) {
    const sending = rig.send(text, { id }).catch(() => undefined);
    // Odd ones are cut off before the call, even ones during it.
    if (id % 2 === 0) await new Promise(setImmediate);
    await rig.restartDaemon();
    if ((await sending)?.status !== 'accepted') await rig.deliver(text, { id, maybeSent: true });
    await rig.ready();
  }
  await until('the last answer', () => said(rig).includes('You said: reply 29') && !rig.session.turnId);

  expect(model.prompts).toEqual(replies);
  expect(said(rig)).toEqual(model.turns.map(({ prompt }) => `You said: ${prompt}`));
});

test('requests outlive the daemon: open ones keep their id, missed ones open, settled ones close', async () => {
  const { rig, model, next, shows, press } = await startCodex();
  const path = join(rig.cwd, 'edited');
  model.on('work', { run: 'echo x >> once' }, { run: 'touch by-key' }, { write: { path, content: 'new' } });
  await rig.deliver('work');
  const first = await next('request.opened');
  await rig.restartDaemon();
  expect(await rig.driver.answer(first.requestId, ONCE)).toBe('applied');

  const second = await next('request.opened');
  await rig.restartDaemon(async () => {
    await shows('$ touch by-key');
    await press('y');
    await shows('make the following edits');
  });
  const third = await next('request.opened');
  expect(await rig.driver.answer(first.requestId, ONCE)).toBe('applied');
  expect(await rig.driver.answer(second.requestId, ONCE)).toBe('gone');
  expect(third.request.detail).toContain('+new');
  expect(existsSync(path)).toBe(false);

  await rig.driver.answer(third.requestId, ONCE);
  await next('turn.ended');
  expect(rig.of('request.closed').map(({ how }) => how)).toEqual(['answered', 'terminal', 'answered']);
  expect(readFileSync(join(rig.cwd, 'once'), 'utf8')).toBe('x\n');
});

test('a crash is told, and a relaunch goes on with the conversation, its model and new request ids', async () => {
  const { rig, model, next } = await startCodex();
  model.on('work', { run: 'touch file' });
  await rig.ready();
  await rig.driver.setModel('gpt-6.2-sol');
  await rig.deliver('work');
  const before = await next('request.opened');
  await killServer(rig);
  expect((await next('exited')).crashed).toBe(true);

  rig.session.turnId = undefined;
  await rig.relaunch();
  await rig.deliver('work again');
  const after = await next('request.opened');

  expect(after.requestId).not.toBe(before.requestId);
  expect(await rig.driver.answer(before.requestId, ONCE)).toBe('gone');
  expect(model.turns.at(-1)).toMatchObject({ prompts: ['work', 'work again'], model: 'gpt-6.2-sol' });
  expect([rig.of('turn.started').length, rig.of('turn.ended').length]).toEqual([2, 0]);
});

// Only Linux tells that the machine has not restarted.
test.runIf(process.platform === 'linux').each([
  ['is sent again if Codex had not recorded it', false],
  ['is not sent again if Codex died between its two records', true],
])('a message that waited in the turn of a killed server %s', async (_what, isHalfRecorded) => {
  const { rig, model, next } = await startCodex({ profile: 'autonomous' });
  model.on('first words', { run: 'sleep 60' });
  await rig.ready();
  await rig.deliver('first words');
  await next('step');
  await rig.deliver('second words');
  const { thread } = await (await otherClient(rig)).call('thread/read');
  await killServer(rig);
  await next('exited');

  const lines = readFileSync(thread.path, 'utf8').trim().split('\n');
  const own = lines.filter((line) => line.includes('"first words"')).map((line) => JSON.parse(line));
  expect(own.map(({ type }) => type)).toEqual(['response_item', 'event_msg']);
  const ordinal = JSON.parse(lines.at(-1)).ordinal + 1;
  const payload = { type: 'message', role: 'user', content: [{ type: 'input_text', text: 'second words' }] };
  if (isHalfRecorded) appendFileSync(thread.path, `${JSON.stringify({ ...own[0], ordinal, payload })}\n`);

  rig.session.turnId = undefined;
  await rig.relaunch();
  await rig.deliver('third words');
  await until('the answer', () => said(rig).includes('You said: third words'));
  expect(model.turns.at(-1).prompts).toEqual(['first words', 'second words', 'third words']);
  const quoted = rig.of('notice').flatMap(({ block }) => block ?? []);
  expect(quoted).toEqual(isHalfRecorded ? ['second words'] : []);
});

test('a relaunch first tells what the last launch left unread', async () => {
  const { rig } = await startCodex();
  await rig.ready();
  await rig.driver.detach();
  await talkBehindTheBack(rig, ['unread']);
  await rig.relaunch();
  await rig.turn('next');

  expect(said(rig)).toEqual(['You said: unread', 'You said: next']);
});

test('quitting the terminal is no crash, and a conversation that Codex has lost starts anew', async () => {
  const { rig, next, type } = await startCodex();
  await rig.ready();
  await type('/quit');
  expect(await next('exited')).toMatchObject({ code: 0, crashed: false });

  rig.checkpoint.threadId = '01a2ac7e-9fd9-7f61-8285-5927ebf651fa';
  await rig.relaunch();
  expect((await next('notice')).text).toContain('no longer has');
  await rig.turn('hello');
  expect(said(rig)).toEqual(['You said: hello']);
});

test('a paused session is adopted without waiting, and goes on when resumed', async () => {
  const { rig } = await startCodex();
  await rig.ready();
  await rig.panes.suspend();
  await rig.restartDaemon();
  await rig.panes.resume();
  await rig.turn('awake');

  expect(said(rig)).toEqual(['You said: awake']);
});

test('a plan is dropped only once the terminal has read its Escape', async () => {
  const { rig, model, shows } = await startCodex();
  await rig.ready();
  await rig.driver.setPlanMode(true);
  model.on('plan it', { plan: '1. Everything' });
  await rig.deliver('plan it');
  await shows('Implement this plan?');
  await until('the request', () => rig.of('request.opened').length);

  await rig.driver.interrupt();
  expect(await rig.screen()).not.toContain('Implement this plan?');
});
