import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { gate } from '../../support/model/index.js';
import { until } from '../../support/until.js';
import { otherClient, startCodex } from './codex-rig.js';

const ONCE = { type: 'allow', scope: 'once' };

const codex = await startCodex({ shared: true });
const { rig, model } = codex;
let since = codex.mark();
const exists = (name) => existsSync(join(rig.cwd, name));
const lastCall = () => model.turns.at(-1);

/** Has the model take a step, and gives the request that this opens. */
async function provoke(prompt, step) {
  model.on(prompt, step);
  await rig.deliver(prompt);
  return codex.next('request.opened');
}

async function settle({ requestId }, answer) {
  expect(await rig.driver.answer(requestId, answer)).toBe('applied');
  await codex.next('turn.ended');
}

beforeAll(() => rig.ready());
beforeEach(() => {
  since = codex.mark();
});
afterAll(() => codex.close());

test('a denial runs nothing, and passes its reason on', async () => {
  const opened = await provoke('second', { run: 'touch denied', escalate: true });
  expect(opened.request.reason).toBe('The script asks for it.');
  await settle(opened, { type: 'deny', reason: 'no, use another folder' });

  expect(exists('denied')).toBe(false);
  expect(lastCall().prompt).toBe('no, use another folder');
  expect(since('prompt.typed')).toEqual([]);
});

test('an edit shows its whole diff', async () => {
  const lines = Array.from({ length: 2000 }, (_, n) => `line ${n}`);
  const path = join(rig.cwd, 'long.txt');
  const opened = await provoke('write', { write: { path, content: lines.join('\n') } });

  expect(opened.request).toMatchObject({ title: 'Create long.txt', sessionScope: 'edits to long.txt' });
  expect(opened.request.detail.split('\n').slice(2)).toEqual(lines.map((line) => `+${line}`));
  await settle(opened, ONCE);
  expect(exists('long.txt')).toBe(true);
});

test('a request answered at the terminal closes as such, and a late click answers no other', async () => {
  const first = await provoke('keyboard', { run: 'touch by-key' });
  await codex.shows('Yes, proceed');
  await codex.press('y');
  expect((await codex.next('request.closed')).how).toBe('terminal');
  await codex.next('turn.ended');

  const second = await provoke('later', { run: 'touch later' });
  expect(await rig.driver.answer(first.requestId, ONCE)).toBe('gone');
  await settle(second, { type: 'deny' });
  expect([exists('by-key'), exists('later')]).toEqual([true, false]);
});

test.each([
  ['a command', { run: 'touch refused' }],
  ['an edit', { write: { path: join(rig.cwd, 'refused'), content: 'x' } }],
  ['an MCP call', { mcp: { server: 'lab', tool: 'probe' } }],
])('%s that is denied is a failed step', async (what, step) => {
  await settle(await provoke(`refuse ${what}`, step), { type: 'deny' });

  expect(since('step').map(({ status }) => status)).toEqual(['running', 'failed']);
});

test('a command that outlasts its turn is not told as done', async () => {
  const step = { tool: { name: 'exec_command', input: { cmd: 'sleep 600', yield_time_ms: 250 } } };
  await settle(await provoke('in the background', step), ONCE);

  expect(since('turn.ended')).toMatchObject([{ outcome: 'done' }]);
  expect(since('step').map(({ status }) => status)).toEqual(['running']);
});

const QUESTION = { ask: [{ question: 'Tea or coffee?', options: ['tea', 'coffee'] }] };
const press = (shown, key) => () => codex.shows(shown).then(() => codex.press(key));
/** What the TUI of Codex 0.177.3 does after 120 s, which no setting shortens. */
const expire = async (client) => {
  const { id } = await client.gets('item/tool/requestUserInput');
  await client.connection.respond(id, { answers: {} });
};
const interrupt = (client) => client.call('turn/interrupt', { turnId: rig.session.turnId });

describe.each(['up', 'down'])('while the daemon is %s', (daemon) => {
  test.each([
    ['a question that runs out', 'expired', QUESTION, expire],
    ['a question that gets a key', 'terminal', QUESTION, press('enter to submit', 'Enter')],
    ['a question that gets Escape', 'withdrawn', QUESTION, press('enter to submit', 'Escape')],
    ['an approval whose turn is interrupted', 'withdrawn', { run: 'touch never' }, interrupt],
  ])('%s closes as %s', async (what, how, step, act) => {
    const { requestId } = await provoke(`${what}, ${daemon}`, step);
    const client = await otherClient(rig);
    const settleElsewhere = () => act(client).then(() => client.gets('turn/completed'));
    await (daemon === 'up' ? settleElsewhere() : rig.restartDaemon(settleElsewhere));
    await codex.next('turn.ended');

    expect(since('request.closed')).toEqual([{ kind: 'request.closed', requestId, how }]);
    expect(await rig.driver.answer(requestId, { type: 'deny' })).toBe('gone');
  });
});

test('a question closes as expired at once, though its turn goes on', async () => {
  const held = gate();
  model.on('go on alone', QUESTION, { stream: ['Tea, ', 'then.'], gate: held });
  await rig.deliver('go on alone');
  await codex.next('request.opened');
  await expire(await otherClient(rig));

  expect((await codex.next('request.closed')).how).toBe('expired');
  held.open();
  await codex.next('turn.ended');
});

test('a request that Hero has no controls for is shown as the screen, and keys answer it', async () => {
  // A card holds a hundred options.
  const colour = {
    type: 'string',
    enum: ['red', 'blue', ...Array.from({ length: 99 }, (_, n) => `grey ${n}`)],
  };
  const ask = { message: 'Which colour?', requestedSchema: { type: 'object', properties: { colour } } };
  const approval = await provoke('fill in', { mcp: { server: 'lab', tool: 'form', input: { ask } } });
  await rig.driver.answer(approval.requestId, ONCE);
  const { request, requestId } = await codex.next('request.opened');

  expect(request).toEqual({ type: 'dialog', screen: expect.stringContaining('Which colour?') });
  expect(await rig.driver.answer(requestId, ONCE)).toBe('gone');
  expect(rig.driver.hold()).toBe('request');
  await codex.press('2');
  rig.driver.keysPressed();
  await codex.next('turn.ended');
  await until('the dialog to close', () => !rig.driver.hold());
  expect(lastCall().toolResults[0].text).toContain('blue');
  expect(since('request.closed').at(-1).how).toBe('answered');
});

test('more permissions are granted only on Allow', async () => {
  const step = {
    tool: { name: 'request_permissions', input: { permissions: { network: { enabled: true } } } },
  };
  const opened = await provoke('widen', step);
  expect(opened.request.detail).toBe('network: on');
  await settle(opened, { type: 'deny' });
  expect(lastCall().toolResults[0].text).not.toContain('"enabled":true');

  await settle(await provoke('widen', step), ONCE);
  expect(lastCall().toolResults[0].text).toContain('"enabled":true');
});

test('questions take a choice or free text', async () => {
  const ask = [
    { question: 'Which?', options: ['a', 'b'] },
    { question: 'Why?', options: ['c', 'd'] },
  ];
  const opened = await provoke('ask me', { ask });
  expect(opened.request.questions.map(({ text }) => text)).toEqual(['Which?', 'Why?']);
  await settle(opened, { type: 'answers', answers: [['b'], ['just because']] });

  expect(JSON.parse(lastCall().toolResults[0].text)).toEqual({
    answers: { q1: { answers: ['b'] }, q2: { answers: ['just because'] } },
  });
});

test('a question that does not stop the turn is told as a message, with its choices', async () => {
  const input = { questions: [{ title: 'Which shade?', options: ['teal', 'ochre'] }] };
  model.on('wonder', { tool: { name: 'request_user_input_async', input } });
  await rig.turn('wonder');

  expect(since('message')[0].markdown).toMatch(/Which shade\?[\s\S]*teal[\s\S]*ochre/);
});

test('a plan takes feedback, and then runs outside plan mode', async () => {
  await codex.type('/plan');
  await codex.shows('Plan mode');
  model.on('smaller', { plan: '1. Less' });
  const first = await provoke('plan it', { plan: '1. Everything' });
  expect(first.request).toEqual({ type: 'plan', markdown: '1. Everything\n' });

  await codex.shows('Implement this plan?');
  await rig.driver.answer(first.requestId, { type: 'deny', reason: 'smaller' });
  const second = await codex.next('request.opened');
  expect(second.request.markdown).toBe('1. Less\n');

  await codex.shows('Implement this plan?');
  await settle(second, ONCE);
  expect(lastCall().prompt).toBe('Implement the plan.');
  await until(
    'the terminal to follow',
    async () => !/Implement this plan\?|Plan mode *(\(|$)/m.test(await rig.screen()),
  );

  // Only in plan mode does Codex take such a message for a plan.
  await rig.turn('smaller');
  expect(rig.driver.hold()).toBeUndefined();
});

test("a sub-agent's command is asked about here, and its words stay out of the thread", async () => {
  const input = { task_name: 'part', message: 'do a part', fork_turns: 'none' };
  model.on('', (request) =>
    JSON.stringify(request.body.input).includes('delegate')
      ? { tool: { name: 'spawn_agent', namespace: 'collaboration', input } }
      : { run: 'touch by-sub-agent' },
  );
  await rig.deliver('delegate');
  await codex.next('turn.ended');
  const { requestId } = await until('the request', () => since('request.opened')[0]);
  await rig.restartDaemon();
  expect(await rig.driver.answer(requestId, ONCE)).toBe('applied');

  await until('the file', () => exists('by-sub-agent'));
  expect(since('message')).toHaveLength(1);
});
