import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { emptyCheckpoint, FORMAT } from '../../../src/runtimes/claude/checkpoint.js';
import { hookSchema } from '../../../src/runtimes/claude/inbox.js';
import { translate } from '../../../src/runtimes/claude/translate.js';
import { forgetConversation } from '../../../src/runtimes/claude/turns.js';
import { Change } from '../../../src/runtimes/kit/recorder.js';
import { said } from './claude-rig.js';

/** Payloads recorded from the CLI whose version names the folder. */
function recorded(name) {
  const text = readFileSync(new URL(`fixtures/2.1.358/${name}.jsonl`, import.meta.url), 'utf8');
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const named = (payloads, name) => payloads.find((payload) => payload.hook_event_name === name);

/** The checkpoint goes through JSON after each hook, as if the daemon had restarted. */
function replay(payloads, extra = {}) {
  let state = emptyCheckpoint();
  const events = [];
  for (const [at, payload] of payloads.entries()) {
    const hook = hookSchema.safeParse(payload).data;
    if (!hook) continue;
    const change = new Change(state);
    translate(change, { id: `h${at}`, hook, at, hookPid: 2, claudePid: 1, ...extra }, '/repo');
    state = FORMAT.schema.parse(JSON.parse(JSON.stringify(change.state)));
    events.push(...change.events);
  }
  return { state, events, kinds: events.map(({ kind }) => kind) };
}

function requestFor(tool_name, tool_input, { fileText = undefined, ...fields } = {}) {
  const payload = { ...named(recorded('approval'), 'PermissionRequest'), tool_name, tool_input, ...fields };
  return replay([payload], { fileText }).events[0].request;
}

test('an answer is told once, whatever the order of its pieces and its Stop', () => {
  const [prompt, ...rest] = recorded('answer');
  const orders = fc.shuffledSubarray(rest, { minLength: rest.length });
  const isToldOnce = (order) => {
    const { events, kinds } = replay([prompt, ...order]);
    expect(kinds).toEqual(['prompt.typed', 'turn.started', 'message', 'turn.ended']);
    expect(said(events)).toEqual(['# Title\nSome **bold** words.\nThe end.']);
  };
  fc.assert(fc.property(orders, isToldOnce), { seed: 1, numRuns: 50 });
});

test("a Stop that overtakes a message's earlier block loses none of it", () => {
  const [prompt, ...rest] = recorded('answer');
  const stop = { ...named(rest, 'Stop'), last_assistant_message: 'The end.' };
  const pieces = rest.filter((payload) => payload.hook_event_name === 'MessageDisplay');
  const { events, kinds } = replay([prompt, stop, ...pieces]);
  expect(kinds).toEqual(['prompt.typed', 'turn.started', 'message', 'turn.ended']);
  expect(said(events)).toEqual(['# Title\nSome **bold** words.\nThe end.']);
});

test('a Stop whose pieces never come gives the answer itself', () => {
  const answer = recorded('answer');
  const { events } = replay([answer[0], named(answer, 'Stop'), recorded('rate-limit')[0]]);
  expect(said(events)).toEqual(['# Title\nSome **bold** words.\nThe end.']);
  expect(events.find(({ kind }) => kind === 'turn.ended').outcome).toBe('done');
});

test('words after a Stop that a hook blocked are a new turn', () => {
  const answer = recorded('answer');
  const more = {
    ...named(answer, 'MessageDisplay'),
    message_id: 'more',
    index: 0,
    final: true,
    delta: 'More.',
  };
  const { events, kinds } = replay([
    ...answer,
    more,
    { ...named(answer, 'Stop'), last_assistant_message: 'More.' },
  ]);

  expect(kinds.slice(-4)).toEqual(['turn.ended', 'turn.started', 'message', 'turn.ended']);
  expect(said(events).at(-1)).toBe('More.');
});

test('a request that ends with no answer from Hero was settled at the terminal', () => {
  const { events, state } = replay(recorded('approval'));
  expect(events.find(({ kind }) => kind === 'request.closed').how).toBe('terminal');
  expect(events.findLast(({ kind }) => kind === 'step')).toMatchObject({ status: 'done', output: 'made' });
  expect(state).toMatchObject({ tools: [], requests: [] });
});

test.each(['StopFailure', 'SessionStart'])('a request that a %s cuts short was withdrawn', (name) => {
  const asked = recorded('approval').slice(
    0,
    recorded('approval').findIndex((hook) => named([hook], 'PermissionRequest')) + 1,
  );
  const ending = {
    ...named([...recorded('rate-limit'), ...recorded('clear')], name),
    prompt_id: asked.at(-1).prompt_id,
  };
  const { events } = replay([...asked, ending]);
  expect(events.find(({ kind }) => kind === 'request.closed').how).toBe('withdrawn');
  expect(events.findLast(({ kind }) => kind === 'step').status).toBe('failed');
});

test('parallel calls of one tool each close their own request', () => {
  const like = (name, command) => ({
    ...named(recorded('approval'), name),
    tool_input: { command },
    tool_use_id: command,
  });
  const { events, state } = replay([
    like('PreToolUse', 'a'),
    like('PreToolUse', 'b'),
    like('PermissionRequest', 'a'),
    like('PermissionRequest', 'b'),
    like('PostToolUse', 'b'),
  ]);
  expect(events.filter(({ kind }) => kind === 'request.closed')).toMatchObject([{ requestId: 'h3' }]);
  expect(state.requests).toMatchObject([{ id: 'h2', toolId: 'a' }]);
});

test('a new prompt id ends a turn that no hook ended', () => {
  const { events } = replay([...recorded('answer').slice(0, 2), ...recorded('rate-limit')]);
  expect(events.filter(({ kind }) => kind === 'turn.ended')).toMatchObject([
    { outcome: 'interrupted' },
    { outcome: 'failed', error: expect.stringContaining('Wait a minute') },
  ]);
});

test('a conversation that is lost before its transcript is written is not lost silently', () => {
  const { state } = replay([...recorded('start'), recorded('answer')[0]]);
  const change = new Change(state);
  forgetConversation(change);
  expect(change.events).toMatchObject([{ kind: 'notice', level: 'warning' }]);
});

test('/clear moves to the new conversation', () => {
  const { state } = replay([...recorded('start'), ...recorded('clear')]);
  expect(state.conversation.id).toBe(named(recorded('clear'), 'SessionStart').session_id);
  expect(state.conversation.id).not.toBe(recorded('start')[0].session_id);
});

test('"Allow for session" is not offered for a suggestion that Hero cannot describe', () => {
  const permission_suggestions = [{ type: 'setMode', mode: 'bypassPermissions' }, { type: 'somethingNew' }];
  expect(requestFor('Bash', { command: 'ls' }, { permission_suggestions }).sessionScope).toBeUndefined();
});

test('an unknown tool is shown whole', () => {
  const input = { body: 'x'.repeat(10_000) };
  const request = requestFor('mcp__mail__send', input);
  expect(request.title).toBe('Use mail send');
  expect(request.detail).toBe(`body: ${input.body}`);
});

test('a huge rewrite is shown whole, and an unread file is flagged', () => {
  const lines = (word) => Array.from({ length: 3000 }, (_, n) => `${word} ${n}\n`).join('');
  const input = { file_path: '/repo/big', content: lines('new') };

  expect(requestFor('Write', input, { fileText: lines('old') }).detail).toMatch(
    /-old 2999\n\+new 0\n.*\+new 2999\n$/s,
  );
  expect(requestFor('Write', input).warning).toContain('not shown');
});
