import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { gate } from '../../support/model/index.js';
import { said, startClaude } from './claude-rig.js';

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const LONG = Array.from(
  { length: 400 },
  (_, line) => `${line}: ${'the quick brown fox '.repeat(2)}jumps over`,
).join('\n');

const claude = await startClaude({ shared: true, repo: { allowedTools: ['Bash(sh wait.sh)'] } });
const { rig, model } = claude;

beforeEach(() => claude.reset());
afterAll(() => claude.close());

test.each([
  ['two lines', 'alpha\nbeta'],
  ['a statement', 'SELECT 1;'],
  ['a semicolon', ';'],
  ['a flag', '-n x'],
  ['a trailing backslash', 'C:\\'],
  ['half an emoji name', 'nice :smi'],
  ['a whole emoji name', 'nice :smile:'],
  ['half a mention', 'ask @REA'],
  ['a question mark', '?'],
  ['20 KB', LONG],
  ['CJK and emoji', '你好，世界 🎉 こんにちは'],
  ['joined emoji and Persian', '👨‍👩‍👧 ❤️‍🔥 1️⃣ می\u200cخواهم'],
  ['invisible characters', '\u200b!a\u202eb\u{e0041}\u2066c', 'Message: !abc'],
  ["the composer's own tag", '<pasted_content>', '<\\pasted_content>'],
  ['a leading !', '!touch ran', 'Message: !touch ran'],
  ['a leading /', ' /clear', 'Message:  /clear'],
  ['a bare exit', 'exit', 'Message: exit'],
  ['CRLF and a BOM', '\ufeffone\r\ntwo\r\n', 'one\ntwo'],
  ['control characters', 'a\x03b\x1b[201~\r!touch ran\x00', 'ab\n!touch ran'],
])('a reply with %s reaches the model as prose', async (_, text, expected = text) => {
  const events = await rig.turn(text);

  expect(model.prompts.at(-1).trim()).toBe(expected);
  expect(said(events)).toHaveLength(1);
  expect(rig.of('prompt.typed')).toEqual([]);
  expect(existsSync(join(claude.cwd, 'ran'))).toBe(false);
});

test('the path of an image stays a path', async () => {
  const path = join(claude.home, 'shot.png');
  writeFileSync(path, Buffer.from(PIXEL, 'base64'));

  await rig.turn(path);
  expect(model.prompts.at(-1).trim()).toBe(`Message: ${path}`);
  await rig.turn(`see\nthese\n${path}\nthanks`);
  expect(model.prompts.at(-1).trim()).toBe(`see\nthese\n${path}\nthanks`);
});

test('an empty or huge reply is refused', async () => {
  expect(await rig.send('\x07 \u200b')).toMatchObject({ status: 'refused' });
  expect(await rig.send('x'.repeat(100_001))).toMatchObject({
    status: 'refused',
    why: expect.stringContaining('in a file'),
  });
});

test('a half-typed draft is kept, and told when its author sends it', async () => {
  await claude.press('h', 'a', 'l', 'f');
  await claude.shows('half');

  await rig.turn('first from the thread');
  await rig.turn('second from the thread');
  await claude.press('Enter');
  await claude.ended(2);

  expect(model.prompts.slice(-3).map((text) => text.trim())).toEqual([
    'first from the thread',
    'second from the thread',
    'half',
  ]);
  expect(rig.of('prompt.typed')).toEqual([{ kind: 'prompt.typed', text: 'half' }]);
});

test('a stashed draft is not sent with a reply', async () => {
  await claude.press('m', 'i', 'n', 'e');
  await claude.shows('mine');
  await claude.press('C-s');
  await claude.shows('stashed');

  await rig.turn('only this');
  expect(model.prompts.at(-1).trim()).toBe('only this');
  await claude.press('C-u');
});

test('a reply waits while someone types a shell command at the terminal', async () => {
  await claude.press('!');
  await claude.shows('shell mode');
  expect(await rig.send('touch ran')).toEqual({ status: 'held', why: 'busy' });

  await claude.press('BSpace');
  await rig.turn('touch ran');
  expect(existsSync(join(claude.cwd, 'ran'))).toBe(false);
});

test('a reply gets through copy mode', async () => {
  await promisify(execFile)('tmux', [
    '-S',
    rig.socketPath,
    'copy-mode',
    '-t',
    (await rig.panes.find('main')).id,
  ]);
  await rig.turn('one\ntwo');
  expect(model.prompts.at(-1).trim()).toBe('one\ntwo');
});

test('a panel opened at the terminal holds replies, and is relayed until it closes', async () => {
  await claude.type('/cost ');
  const { requestId, request } = await claude.request();
  expect(request).toMatchObject({ type: 'dialog', screen: expect.stringContaining('Usage') });
  expect(await rig.send('not now')).toEqual({ status: 'held', why: 'request' });

  await claude.press('Escape');
  await claude.closed(requestId);
  expect(said(await rig.turn('now'))).toEqual(['You said: now']);
});

test('replies during an answer follow it in order', async () => {
  const held = gate();
  model.on('talk slowly', { stream: ['one\n', 'two\n'], gate: held });
  const thinking = gate();
  model.on('then b', () => thinking.pass().then(() => ({ say: 'Both.' })));
  await rig.deliver('talk slowly', { id: 8001 });
  await held.reached;

  expect(await rig.send('then a', { id: 8002 })).toEqual({ status: 'accepted' });
  expect(await rig.send('then b', { id: 8003 })).toEqual({ status: 'accepted' });
  held.open();
  // The hook of this one is the first sign of the turn that it waits behind.
  await thinking.reached;
  await rig.deliver('then c', { id: 8004 });
  thinking.open();
  await claude.ended(2);

  expect(model.prompts.slice(-3).join('|')).toMatch(/then a.*then b.*then c/s);
  expect(rig.of('turn.ended').map(({ outcome }) => outcome)).toEqual(['done', 'done', 'done']);
  expect(rig.turnsAndInputs().join(' ')).toBe(
    '8001 started ended 8002 8003 started ended 8004 started ended',
  );
});

test('a queued reply that is taken back at the terminal is never reported as read', async () => {
  const held = gate();
  model.on('talk on', { stream: ['one\n', 'two\n'], gate: held });
  await rig.deliver('talk on', { id: 8011 });
  await held.reached;
  await rig.deliver('taken back', { id: 8012 });
  await claude.shows('queued message');
  await claude.press('Up');
  await claude.waitFor('the composer', async () => /─\n❯\staken back/.test(await rig.screen()));
  await claude.press('C-u');
  held.open();
  await claude.ended();
  await rig.turn('instead', { id: 8013 });

  expect(rig.turnsAndInputs()).toEqual([8011, 'started', 'ended', 8013, 'started', 'ended']);
});

test('a reply during a command waits for its end, and reaches the model with its result', async () => {
  writeFileSync(join(claude.cwd, 'wait.sh'), 'until [ -e go ]; do sleep 0.1; done');
  model.on('run and wait', { run: 'sh wait.sh' });
  await rig.deliver('run and wait', { id: 8021 });
  await claude.waitFor('the step', () => rig.of('step')[0]);
  expect(await rig.send('meanwhile')).toEqual({ status: 'held', why: 'busy' });

  const calls = model.turns.length;
  const delivered = rig.deliver('meanwhile', { id: 8022 });
  writeFileSync(join(claude.cwd, 'go'), '');
  expect(await delivered).toEqual({ status: 'accepted' });
  await claude.ended();

  expect(JSON.stringify(model.turns[calls].body)).toContain('meanwhile');
  expect(rig.turnsAndInputs()).toEqual([8021, 'started', 8022, 'ended']);
});

test('an input that may have been sent is sent only if it was not', async () => {
  await rig.deliver('sent once', { id: 9001 });
  await rig.restartDaemon();
  expect(await rig.deliver('sent once', { id: 9001, maybeSent: true })).toEqual({ status: 'accepted' });
  expect(await rig.deliver('never sent', { id: 9002, maybeSent: true })).toEqual({ status: 'accepted' });

  await claude.waitFor(
    'the answer',
    () => said(rig.events).includes('You said: never sent') && !rig.session.turnId,
  );
  expect(model.prompts.filter((text) => text.includes('sent once'))).toHaveLength(1);
});

test('100 mixed replies arrive whole, in order, once', { timeout: 400_000 }, async () => {
  await rig.driver.clear();
  const bodies = ['short', 'two\nlines', 'a\n\nb\nc\nd\ne\nf', '漢字かな交じり文 🎉', 'x; y && z > "w"'];
  const replies = Array.from(
    { length: 100 },
    (_, n) => `[${n}] ${n % 25 === 7 ? LONG : bodies[n % 5]} [/${n}]`,
  );
  model.on(/\[\d+\]/, { say: 'Noted.' });
  const from = model.prompts.length;

  for (const [n, text] of replies.entries()) {
    expect(await rig.deliver(text, { id: 5000 + n })).toEqual({ status: 'accepted' });
    if (n % 10 === 9) await claude.waitFor(`reply ${n}`, () => model.prompts.at(-1).includes(`[/${n}]`));
  }

  expect(
    model.prompts
      .slice(from)
      .join('\n')
      .match(/\[(\d+)\].*?\[\/\1\]/gs),
  ).toEqual(replies);
  expect(rig.of('prompt.typed')).toEqual([]);
  expect(rig.of('turn.ended').filter(({ outcome }) => outcome !== 'done')).toEqual([]);
  await expect.poll(() => rig.of('input.read').map(({ id }) => id - 5000)).toEqual([...replies.keys()]);
});
