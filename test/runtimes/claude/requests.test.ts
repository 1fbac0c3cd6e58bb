import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { said, startClaude } from './claude-rig.js';

const ALLOW = { type: 'allow', scope: 'once' };

const claude = await startClaude({ shared: true });
const { rig, model } = claude;

beforeEach(() => claude.reset());
afterAll(() => claude.close());

const exists = (name) => existsSync(join(claude.cwd, name));
const lastResult = () =>
  model.requests.findLast(({ toolResults }) => toolResults.length > 0).toolResults.at(-1).text;

let scripts = 0;
async function ask(...responses) {
  const prompt = `script ${++scripts}.`;
  model.on(prompt, ...responses);
  await rig.deliver(prompt);
  return claude.request();
}

test('a command runs once it is allowed', async () => {
  const command = `touch allowed && printf '\\033[31mred\\033[0m'`;
  const { requestId, request } = await ask([{ say: 'On it.' }, { run: command }]);
  expect(request).toMatchObject({ type: 'approval', format: 'command', detail: command });
  expect(exists('allowed')).toBe(false);

  expect(await rig.driver.answer(requestId, ALLOW)).toBe('applied');
  expect(await claude.ended()).toMatchObject({ outcome: 'done' });
  expect(exists('allowed')).toBe(true);
  expect(rig.of('step')).toMatchObject([
    { status: 'running', title: `Bash: ${command}` },
    { status: 'done', output: 'red' },
  ]);
  expect(said(rig.events)).toEqual(['On it.', 'Done.']);
  expect(rig.of('request.opened')).toHaveLength(1);
});

test('an answer after a restart applies once, and never to a later request', async () => {
  const first = await ask([{ run: 'touch first' }, { run: 'touch second' }]);
  await rig.restartDaemon();
  expect(await rig.driver.answer(first.requestId, ALLOW)).toBe('applied');
  const second = await claude.request(1);

  await rig.restartDaemon();
  expect(await rig.driver.answer(first.requestId, ALLOW)).toBe('applied');
  await rig.driver.answer(second.requestId, { type: 'deny' });
  await claude.ended();
  expect([exists('first'), exists('second')]).toEqual([true, false]);
});

test('a Yes at the terminal closes the request while the command still runs', async () => {
  const { requestId } = await ask({ run: 'touch began; until [ -e finish ]; do sleep 0.1; done' });
  await claude.shows('esc to cancel');
  await claude.waitFor(
    'the Yes to be taken',
    async () => exists('began') || void (await claude.press('Enter')),
  );

  expect(await claude.closed(requestId)).toMatchObject({ how: 'terminal' });
  expect(await rig.driver.answer(requestId, { type: 'deny' })).toBe('gone');
  writeFileSync(join(claude.cwd, 'finish'), '');
  expect(await claude.ended()).toMatchObject({ outcome: 'done' });
});

test('an Escape at the terminal closes the request and ends the turn', async () => {
  const { requestId } = await ask({ run: 'touch escaped' });
  await claude.shows('esc to cancel');
  await claude.press('Escape');

  expect(await claude.closed(requestId)).toMatchObject({ how: 'terminal' });
  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(await rig.driver.answer(requestId, ALLOW)).toBe('gone');
  expect(exists('escaped')).toBe(false);
});

test('"Allow for session" covers what it says, and writes no settings file', async () => {
  const { requestId, request } = await ask({ run: 'git init one' }, { run: 'git init two' });
  expect(request.sessionScope).toBe('Bash(git init *)');

  await rig.driver.answer(requestId, { type: 'allow', scope: 'session' });
  await claude.ended();
  expect(exists('two')).toBe(true);
  expect(rig.of('request.opened')).toHaveLength(1);
  expect(readdirSync(join(claude.cwd, '.claude'))).toEqual([]);
  expect(existsSync(join(claude.home, '.claude', 'settings.json'))).toBe(false);
});

test('changes to files are shown as diffs', async () => {
  const path = join(claude.cwd, 'notes.txt');
  const edit = { name: 'Edit', input: { file_path: path, old_string: 'two', new_string: '$& 2' } };
  const created = await ask({ write: { path, content: 'one\ntwo\n' } }, { tool: edit });
  expect(created.request).toMatchObject({ title: 'Create notes.txt', format: 'diff' });
  expect(created.request.detail).toContain('+one\n+two\n');
  await rig.driver.answer(created.requestId, ALLOW);

  const edited = await claude.request(1);
  expect(edited.request.detail).toBe('--- notes.txt\n+++ notes.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+$& 2\n');
  await rig.driver.answer(edited.requestId, ALLOW);
  await claude.ended();
  expect(readFileSync(path, 'utf8')).toBe('one\n$& 2\n');
});

test('questions take one choice, several, or free text', async () => {
  const { requestId, request } = await ask({
    ask: [
      { question: 'Which database?', options: ['SQLite', 'Postgres'] },
      { question: 'Which systems?', options: ['Linux', 'macOS', 'BSD'], multiple: true },
      { question: 'Which name?', options: ['a', 'b'] },
    ],
  });
  expect(request.questions).toMatchObject([
    { text: 'Which database?', multiple: false },
    { multiple: true },
    {},
  ]);
  await expect(rig.driver.answer(requestId, ALLOW)).rejects.toThrow('not an answer');

  await rig.driver.answer(requestId, {
    type: 'answers',
    answers: [['SQLite'], ['Linux', 'BSD'], ['my own']],
  });
  await claude.ended();
  expect(lastResult()).toMatch(/SQLite.*Linux, BSD.*my own/s);
});

test('a plan takes feedback, and its approval does not approve the edits', async () => {
  const { requestId, request } = await ask(
    { tool: { name: 'EnterPlanMode', input: {} } },
    { plan: '# First plan' },
    { plan: '# Second plan' },
    { write: { path: join(claude.cwd, 'planned'), content: 'x' } },
  );
  expect(request).toEqual({ type: 'plan', markdown: '# First plan' });
  await rig.driver.answer(requestId, { type: 'deny', reason: 'add tests' });

  const second = await claude.request(1);
  expect(lastResult()).toContain('add tests');
  await rig.driver.answer(second.requestId, ALLOW);

  const write = await claude.request(2);
  expect(write.request.title).toBe('Create planned');
  await rig.driver.answer(write.requestId, ALLOW);
  await claude.ended();
  expect(exists('planned')).toBe(true);
});

test('replies sent as dialogs open never answer one', async () => {
  const question = { ask: [{ question: 'Go ahead?', options: ['Yes', 'No'] }] };
  model.on(/race \d+/, async (request) => {
    // Each round lets the dialog open at another moment of the typing.
    await delay(Number(/race (\d+)/.exec(request.prompt)[1]) * 25);
    return question;
  });

  for (let round = 0; round < 8; round++) {
    await rig.deliver(`race ${round}`);
    const receipt = await rig.send('1');
    expect(['accepted', 'held']).toContain(receipt.status);

    const { requestId } = await claude.request(round);
    expect(await rig.driver.answer(requestId, { type: 'answers', answers: [['mine']] })).toBe('applied');
    await claude.waitFor('the turn to end', () => !rig.session.turnId);
  }

  const sent = JSON.stringify(model.turns.at(-1).body.messages);
  expect(sent.match(/Go ahead\?\\"=\\"\w+/g)).toEqual(Array(8).fill('Go ahead?\\"=\\"mine'));
});

test("two subagents' requests stay apart, and their results start turns unprompted", async () => {
  const agent = (name) => {
    model.on(`job ${name}`, { run: `touch ${name}` });
    return {
      tool: { name: 'Agent', input: { description: name, prompt: `job ${name}`, run_in_background: true } },
    };
  };
  await ask([agent('left'), agent('right')]);
  await claude.request(1);
  await claude.ended();

  const idOf = (name) =>
    rig.of('request.opened').find(({ request }) => request.detail === `touch ${name}`).requestId;
  expect(await rig.driver.answer(idOf('right'), ALLOW)).toBe('applied');
  const { turnId } = await claude.ended(1);
  expect(rig.of('message').at(-1).turnId).toBe(turnId);
  expect(await rig.driver.answer(idOf('left'), { type: 'deny' })).toBe('applied');
  await claude.waitFor('the denial', () =>
    model.requests.some(({ prompt, toolResults }) => prompt.includes('job left') && toolResults[0]?.isError),
  );

  expect([exists('left'), exists('right')]).toEqual([false, true]);
  expect(rig.of('prompt.typed')).toEqual([]);
  expect(rig.of('request.opened')).toHaveLength(2);
});
