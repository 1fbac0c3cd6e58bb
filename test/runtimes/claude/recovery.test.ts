import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, expect, test } from 'vitest';
import { createRedactor, redactedJson } from '../../../src/policy/redaction.js';
import { claudeRuntime } from '../../../src/runtimes/claude/index.js';
import { gate } from '../../support/model/index.js';
import { said, startClaude } from './claude-rig.js';

const ALLOW = { type: 'allow', scope: 'once' };
const SECRET = 'correct-horse-battery-staple';
const redact = createRedactor([SECRET]);

/** Every checkpoint, as the session manager would store it. */
const stored = [];
const redacting = (context) => ({
  ...context,
  report(events, checkpoint) {
    if (checkpoint) stored.push(redactedJson(checkpoint, redact));
    context.report(events, checkpoint && JSON.parse(stored.at(-1)));
  },
});
const runtime = {
  ...claudeRuntime,
  launch: (context) => claudeRuntime.launch(redacting(context)),
  adopt: (context) => claudeRuntime.adopt(redacting(context)),
};

const claude = await startClaude({ shared: true, runtime });
const { rig, model } = claude;
const realNow = Date.now;

beforeEach(async () => {
  await claude.reset();
  stored.length = 0;
});
afterEach(() => {
  Date.now = realNow;
});
afterAll(() => claude.close());

const lastCall = () => model.turns.at(-1);
const history = () => lastCall().prompts.map((text) => text.trim());
const notices = () => rig.of('notice').map(({ text }) => text);

/** Gives a function that puts back the database as it is now, while the pane lives on. */
function backUp() {
  const backup = structuredClone({ checkpoint: rig.checkpoint, session: rig.session });
  return async (restart = () => rig.restartDaemon()) => {
    await rig.driver.detach();
    claude.forget();
    Object.assign(rig, backup);
    await restart();
  };
}

async function startStreaming(prompt, stream = ['one\n', 'two\n']) {
  const held = gate();
  model.on(prompt, { stream, gate: held });
  await rig.deliver(prompt);
  await claude.waitFor('a draft', () => rig.draft);
  return held;
}

test('a secret that is split over pieces is in no checkpoint, and the answer is whole after a restart', async () => {
  const [start, end] = [SECRET.slice(0, 11), SECRET.slice(11)];
  const held = await startStreaming('tell it', [`Use ${start}\n`, `${end}\n`, 'and\n', 'go']);
  await claude.waitFor('both halves', () => rig.draft.text.includes(end));
  await rig.deliver('queued behind it');
  await rig.restartDaemon();
  held.open();
  await claude.ended(1);

  expect(said(rig.events)).toEqual([`Use ${start}\n${end}\nand\ngo`, 'You said: queued behind it']);
  expect(stored.join()).not.toMatch(/correct|battery/);
});

test('a question that holds a secret is answered as it was asked, after a restart', async () => {
  model.on('ask me', { ask: [{ question: `Use ${SECRET}?`, options: ['Yes', 'No'] }] });
  await rig.deliver('ask me');
  const { requestId } = await claude.request();
  await rig.restartDaemon();
  await rig.driver.answer(requestId, { type: 'answers', answers: [['No']] });
  await claude.ended();

  expect(lastCall().toolResults.at(-1).text).toContain(`"Use ${SECRET}?"="No"`);
  expect(stored.join()).not.toContain('battery');
});

test('after a restore it follows the conversation that it is in, and repeats no input', async () => {
  model.on('before the backup', { run: 'touch before' });
  await rig.deliver('before the backup');
  const { requestId } = await claude.request();
  const restore = backUp();
  await rig.driver.answer(requestId, ALLOW);
  await claude.ended();
  await rig.deliver('in doubt', { id: 7001 });
  await claude.ended(1);
  await rig.driver.clear();
  await rig.turn('after the clear');
  await restore();

  expect(await claude.closed(requestId)).toMatchObject({ how: 'unknown' });
  expect(await claude.ended()).toMatchObject({ outcome: 'done' });
  expect(rig.of('step')).toMatchObject([{ status: 'done' }]);
  expect(await rig.send('in doubt', { id: 7001, maybeSent: true })).toMatchObject({ status: 'uncertain' });
  await rig.relaunch();
  await rig.turn('after the restore');
  expect(history().filter((text) => /^(before|in|after) /.test(text))).toEqual([
    'after the clear',
    'after the restore',
  ]);
  expect(model.prompts.filter((text) => text.includes('in doubt'))).toHaveLength(1);
});

test('after a restore it tells of the request that has opened since', async () => {
  const restore = backUp();
  model.on('since the backup', { run: 'touch since' });
  await rig.deliver('since the backup');
  const before = await claude.request();
  await restore();

  expect(await claude.request()).toEqual(before);
  expect(rig.session.turnId).toBeDefined();
  expect(await rig.driver.answer(before.requestId, ALLOW)).toBe('applied');
  expect(await claude.ended()).toMatchObject({ outcome: 'done' });
  expect(existsSync(join(claude.cwd, 'since'))).toBe(true);
});

test('after a restore a turn that has begun since can be interrupted', async () => {
  const restore = backUp();
  await startStreaming('begun since');
  await restore();
  await claude.waitFor('the turn', () => rig.session.turnId);
  await rig.driver.interrupt();
  await claude.ended();
  expect(said(await rig.turn('go on'))).toEqual(['You said: go on']);
});

test('a relaunch after a restore resumes the conversation that began since', async () => {
  const restore = backUp();
  await rig.driver.clear();
  await rig.turn('the newer one');
  const statusLine = () => readFileSync(join(rig.dir, 'claude', 'inbox', 'usage.json'), 'utf8');
  await claude.waitFor('the status line', () => statusLine().includes(rig.checkpoint.conversation.id));
  await restore(() => rig.relaunch());
  await rig.turn('and on');
  expect(history().slice(-2)).toEqual(['the newer one', 'and on']);
});

test('a damaged checkpoint costs neither the conversation nor an open request, and the thread is told', async () => {
  model.on('keep me', { run: 'touch kept' });
  await rig.deliver('keep me');
  const { requestId } = await claude.request();
  await rig.restartDaemon(() => {
    rig.checkpoint = 'garbage';
  });
  expect(await rig.driver.answer(requestId, ALLOW)).toBe('applied');
  await claude.waitFor('the turn to end', () => !rig.session.turnId);
  expect(existsSync(join(claude.cwd, 'kept'))).toBe(true);

  await rig.driver.detach();
  await rig.panes.close();
  writeFileSync(join(rig.dir, 'claude', 'inbox', 'usage.json'), '');
  rig.checkpoint = { ...rig.checkpoint, phase: 'from a later release' };
  await rig.relaunch();
  await rig.turn('still here');
  expect(history()).toContain('keep me');
  expect(notices()).toEqual(
    Array(2).fill(expect.stringMatching(/could not be read. The conversation goes on/)),
  );

  await rig.driver.detach();
  await rig.panes.close();
  writeFileSync(join(rig.dir, 'claude', 'inbox', 'usage.json'), '');
  rig.checkpoint = { what: 'else' };
  await rig.relaunch();
  expect(notices().at(-1)).toMatch(/could not be read.*starts a new one/);
});

test('a verb waits for a prompt that is queued, and is woken when it can run', async () => {
  const held = await startStreaming('first of two');
  const slow = gate();
  model.on('second of two', async () => {
    await slow.pass();
    return { say: 'Second.' };
  });
  await rig.deliver('second of two');
  const { driver } = rig;
  const verbs = [
    () => driver.clear(),
    () => driver.compact(),
    () => driver.setModel('haiku'),
    () => driver.setPlanMode(true),
  ];
  for (const verb of verbs) expect(await verb()).toBe('busy');

  held.open();
  await claude.ended();
  expect(await driver.clear()).toBe('busy');
  const { wakes } = rig;
  slow.open();
  await claude.ended(1);
  await claude.waitFor('a wake', () => rig.wakes > wakes);
  expect(await driver.clear()).toBeUndefined();
  expect(said(rig.events).at(-1)).toBe('Second.');
});

test.each([-1, 1])("nothing waits on the daemon's clock when it is %i hour off", async (hours) => {
  Date.now = () => realNow() + hours * 3_600_000;
  const held = gate();
  model.on(`think at ${hours}`, async () => {
    await held.pass();
    return { say: 'Too late.' };
  });
  await rig.deliver(`think at ${hours}`);
  await held.reached;
  await rig.driver.interrupt();
  expect(await claude.ended()).toMatchObject({ outcome: 'interrupted' });
  expect(said(await rig.turn('next'))).toEqual(['You said: next']);
  expect(await rig.driver.compact()).toBeUndefined();
});

test('when tmux is killed, a reply waits for the next launch, and the words so far are kept', async () => {
  const { pid } = rig.checkpoint;
  const held = await startStreaming('cut short');

  const server = execFileSync('tmux', ['-S', rig.socketPath, 'display-message', '-p', '#{pid}']);
  for (const each of [pid, Number(server)]) process.kill(each, 'SIGKILL');
  held.open();
  expect(await rig.send('too early')).toEqual({ status: 'held', why: 'starting' });
  expect(await rig.send('too early', { maybeSent: true })).toMatchObject({ status: 'uncertain' });

  await rig.relaunch();
  expect(said(rig.events)).toEqual(['one']);
  expect(rig.of('turn.ended')).toMatchObject([{ outcome: 'lost' }]);

  // A hook of the killed process that comes late.
  const inbox = join(rig.dir, 'claude', 'inbox');
  const late = { hook_event_name: 'PreToolUse', tool_name: 'Bash', tool_input: {}, tool_use_id: 'late' };
  writeFileSync(join(inbox, 'late'), JSON.stringify(late));
  appendFileSync(join(inbox, 'order.log'), `late 2 ${pid}\n`);
  expect(said(await rig.turn('too early'))).toEqual(['You said: too early']);
  expect(rig.of('step')).toEqual([]);
});

test('a request that is open when the session stops is withdrawn, and its step fails', async () => {
  model.on('never answered', { run: 'touch never' });
  await rig.deliver('never answered');
  const { requestId } = await claude.request();
  await rig.driver.detach();
  await rig.panes.close();
  await claudeRuntime.flushOutput(rig.context());

  expect(rig.of('request.closed')).toEqual([{ kind: 'request.closed', requestId, how: 'withdrawn' }]);
  expect(rig.of('step').map(({ status }) => status)).toEqual(['running', 'failed']);
  expect(rig.of('turn.ended')).toMatchObject([{ outcome: 'interrupted' }]);
});
