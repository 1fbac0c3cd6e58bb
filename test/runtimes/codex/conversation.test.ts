import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { gate } from '../../support/model/index.js';
import { until } from '../../support/until.js';
import { startCodex } from './codex-rig.js';

const codex = await startCodex({ profile: 'autonomous', shared: true });
const { rig, model } = codex;
let since = codex.mark();
const said = () => since('message').map(({ markdown }) => markdown);
const lastCall = () => model.turns.at(-1);

beforeAll(() => rig.ready());
beforeEach(() => {
  since = codex.mark();
});
afterAll(() => codex.close());

test('a reply is answered in the thread and in the terminal, with model and usage', async () => {
  await rig.turn('hello');

  expect(said()).toEqual(['You said: hello']);
  expect(since('prompt.typed')).toEqual([]);
  expect(rig.session.model).toBe(lastCall().model);
  expect(rig.session.usage).toMatchObject({ inputTokens: 1200, outputTokens: 30 });
  await codex.shows('You said: hello');
});

test('a message is a draft while it is written, and a reply meanwhile does not cut it off', async () => {
  const held = gate();
  model.on('stream it', { stream: ['one ', 'two'], gate: held });
  await rig.deliver('stream it');
  await until('the draft', () => rig.draft?.text === 'one ');
  expect(await rig.send('and this')).toEqual({ status: 'accepted' });
  held.open();
  await codex.next('turn.ended');

  expect(said()).toEqual(['one two', 'You said: and this']);
  expect(rig.draft).toBeUndefined();
});

test('an interrupt keeps the words so far, and a reply that Codex had not read yet', async () => {
  model.on('go on and on', { stream: ['so far', 'never'], gate: gate() });
  await rig.deliver('go on and on');
  await until('the draft', () => rig.draft);
  const from = rig.events.length;
  await rig.send('do this instead', { id: 8001 });
  await rig.driver.interrupt();

  expect((await codex.next('turn.ended')).outcome).toBe('interrupted');
  expect((await codex.next('turn.ended')).outcome).toBe('done');
  expect(said()).toEqual(['so far', 'You said: do this instead']);
  expect(rig.turnsAndInputs(from)).toEqual(['ended', 8001, 'started', 'ended']);
});

test('confined commands run unasked, and show as steps without escapes', async () => {
  model.on('colours', { run: String.raw`printf '\033[31m%s\033[0m' "it's $((1+1))"` }, { run: 'exit 3' });
  await rig.turn('colours');

  expect(since('step').map(({ title, status, output }) => [title, status, output])).toEqual([
    [String.raw`Run: printf '\033[31m%s\033[0m' "it's $((1+1))"`, 'running', undefined],
    [String.raw`Run: printf '\033[31m%s\033[0m' "it's $((1+1))"`, 'done', "it's 2"],
    ['Run: exit 3', 'running', undefined],
    ['Run: exit 3', 'failed', undefined],
  ]);
});

test('prompts and commands typed at the terminal are told as such', async () => {
  await codex.type('from the keyboard');
  await codex.next('turn.ended');
  await codex.shows('You said: from the keyboard');
  await codex.type('!echo local');
  await codex.next('turn.ended');

  expect(since('prompt.typed').map(({ text }) => text)).toEqual(['from the keyboard', '!echo local']);
  expect(said()).toEqual(['You said: from the keyboard']);
});

test.each([
  [{ fail: 429 }, /rate limited\. Wait/],
  [{ fail: 429, error: { type: 'usage_limit_reached' } }, /usage limit\. Reply once it resets/],
  [{ fail: 529 }, /overloaded/],
  [{ fail: 401 }, /login has expired.*codex login/],
  [{ fail: 400 }, /could not finish.*Scripted failure 400/s],
])('the failure %j is told with the way out', async (step, words) => {
  model.on('fail now', step);
  const events = await rig.turn('fail now');

  expect(events.at(-1)).toMatchObject({ outcome: 'failed', error: expect.stringMatching(words) });
});

test('the model is switched, and an unknown one is refused with the list', async () => {
  await expect(rig.driver.setModel('nosuch')).rejects.toThrow(/no model `nosuch`.*`gpt-6.2-sol`/);
  await rig.driver.setModel(' GPT-6.2-Sol');
  await rig.turn('which model');

  expect(lastCall().model).toBe('gpt-6.2-sol');
  expect(rig.session.model).toBe('gpt-6.2-sol');
});

test('a reply sent during a compaction waits for it', async () => {
  await rig.driver.compact();
  await rig.deliver('after compacting');
  await until('the answer', () => said().includes('You said: after compacting'));
  await until('the end', () => !rig.session.turnId);

  expect(since('step').at(-1)).toMatchObject({ title: 'Compact the conversation', status: 'done' });
  expect(JSON.stringify(lastCall().body)).toContain('A scripted summary');
});

test('clear starts afresh with the same model, and the terminal follows', async () => {
  await rig.driver.clear();
  await rig.turn('fresh');

  expect(lastCall()).toMatchObject({ prompts: ['fresh'], model: rig.session.model });
  await codex.shows('You said: fresh');
  expect(since('exited')).toEqual([]);
});

test("/clear at the terminal is followed, and keeps the session's profile", async () => {
  await codex.type('/clear');
  await codex.next('notice');
  model.on('make a file', { run: 'touch made' });
  await rig.turn('make a file');

  expect(lastCall().prompts).toEqual(['make a file']);
  expect(existsSync(join(rig.cwd, 'made'))).toBe(true);
  await codex.shows('make a file');
});

test('an interrupt ends the running command', async () => {
  const isSleeping = () =>
    promisify(execFile)('pgrep', ['-fx', `sleep 600.${process.pid}`]).catch(() => false);
  model.on('hang', { run: `sleep 600.${process.pid}` });
  await rig.deliver('hang');
  await codex.next('step');
  await until('the command', isSleeping);
  await rig.driver.interrupt();
  await codex.next('turn.ended');

  await until('the command to end', async () => !(await isSleeping()));
  expect(since('step').map(({ status }) => status)).toEqual(['running', 'failed']);
});

test('/resume at the terminal is followed, without telling its past again', async () => {
  const earlier = rig.checkpoint.threadId;
  await codex.type('/clear');
  await codex.next('notice');
  await until('a clear screen', async () => !(await rig.screen()).includes('make a file'));
  await codex.type(`/resume ${earlier}`);
  await codex.shows('make a file');
  await codex.type('back again');
  await codex.next('turn.ended');

  expect(said()).toEqual(['You said: back again']);
  expect(rig.checkpoint.threadId).toBe(earlier);
});

test('a turn that Codex starts by itself is told', async () => {
  const exec = (input) => ({ tool: { name: 'exec', input } });
  model.on('set a goal', exec('await tools.goals__create_goal({ objective: "Say more" })'), {
    say: 'Goal set.',
  });
  model.on('active thread goal', exec('await tools.goals__update_goal({ status: "complete" })'), {
    say: 'Unprompted.',
  });
  await rig.deliver('set a goal');
  await codex.next('turn.ended');
  await codex.next('turn.ended');

  expect(said()).toEqual(['Goal set.', 'Unprompted.']);
  expect(since('prompt.typed')).toEqual([]);
});

test('100 mixed replies arrive whole, in order, once', async () => {
  const kinds = [
    (n) => `alpha ${n}\nbeta\n\n  gamma`,
    (n) => `${n} ${'twenty kilobytes '.repeat(1205)}`,
    (n) => `${n} 日本語と한국어 🎉`,
    (n) => `!touch ran-${n}`,
    (n) => `/clear ${n}`,
    () => 'exit',
    (n) => `${n} \x1b[201~\x03\x04\x07\t\r\n\0 end`,
    (n) => `${n} trailing \\`,
    () => 'the same',
    () => 'the same',
  ];
  const replies = Array.from({ length: 100 }, (_, n) => kinds[n % kinds.length](n));
  const before = model.prompts.length;

  for (const [n, reply] of replies.entries()) {
    if (n < 20) await rig.turn(reply);
    else expect(await rig.deliver(reply)).toEqual({ status: 'accepted' });
  }
  await until('every reply', () => model.prompts.length >= before + 100 && !rig.session.turnId);

  expect(model.prompts.slice(before)).toEqual(replies);
  expect(existsSync(join(rig.cwd, 'ran-3'))).toBe(false);
  expect([...since('prompt.typed'), ...since('notice'), ...since('exited')]).toEqual([]);
});

test("none of this wrote trust, a model or permissions into the user's settings", () => {
  expect(readFileSync(codex.config, 'utf8')).not.toMatch(/trust_level|^model =|^approval|^default_perm/m);
  expect(model.problems).toEqual([]);
});
