// Replays what a real app-server sent. Each fixture's name starts with the version that it came from.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createRedactor } from '../../../src/policy/redaction.js';
import { CodexRecorder, emptyState } from '../../../src/runtimes/codex/checkpoint.js';
import { Conversation } from '../../../src/runtimes/codex/conversation.js';
import { askOf } from '../../../src/runtimes/codex/request-cards.js';
import { stepOf, unwrapCommand } from '../../../src/runtimes/codex/steps.js';
import { Transcript } from '../../../src/runtimes/codex/transcript.js';
import { DUMMY_TOKENS } from '../../support/dummy-secrets.js';

const session = { cwd: '/repo', profile: 'workspace' };
const recorded = readFileSync(new URL('fixtures/0.177.3-tool-turn.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const { threadId, turn } = recorded.find(({ method }) => method === 'turn/started').params;

function listen() {
  const events = [];
  const context = { dir: '', session, repo: {}, report: (told) => events.push(...told), draft() {} };
  const recorder = new CodexRecorder(context, { ...emptyState(), threadId, launch: 'first' }, new Set());
  return { events, recorder };
}

async function replay(inbox) {
  const { events, recorder } = listen();
  await new Conversation({ inbox: [...inbox], isOpen: false }, recorder).read();
  return events;
}

test('a recorded turn is told as messages, steps and requests', async () => {
  const events = await replay(recorded);
  const of = (kind) => events.filter((event) => event.kind === kind);
  const requests = of('request.opened').map(({ request }) => request);

  expect(of('message').map(({ markdown }) => markdown)).toEqual(['On it.', 'All tidy.']);
  expect(of('step').flatMap(({ status, title }) => (status === 'done' ? [title] : []))).toEqual([
    `Run: echo "it's $((1+1))"`,
    'Edit 2 files',
    'lab: probe',
  ]);
  expect(requests.map(({ title, type }) => title ?? type)).toEqual([
    'Run a command',
    'Edit 2 files',
    'Call lab: probe',
    'question',
    'Get more permissions',
  ]);
  expect(requests[1].detail).toMatch(
    /--- README.md\n\+\+\+ INTRO.md\n.*\n-# Playground\n\+# Intro\n[\s\S]*\+one$/,
  );
  expect(of('request.closed')).toHaveLength(5);
  expect(events.at(-1)).toEqual({ kind: 'turn.ended', turnId: turn.id, outcome: 'done' });
});

test('unknown events are ignored, and a malformed one is told once', async () => {
  const strange = [
    { method: 'thread/teleported', params: { threadId } },
    { method: 'item/completed', params: { threadId, turnId: turn.id, item: { type: 'hologram', id: 'h' } } },
    { method: 'turn/completed', params: null },
  ];

  expect(await replay(recorded.flatMap((message) => [message, ...strange]))).toEqual([
    { kind: 'notice', level: 'warning', text: expect.stringContaining('`turn/completed` in a form') },
    ...(await replay(recorded)),
  ]);
});

test('an unknown request, and an edit whose diff is unknown, get no buttons', () => {
  const edit = recorded.find(({ method }) => method === 'item/fileChange/requestApproval');

  expect(askOf({ ...edit, method: 'item/teleport/requestApproval' }, session)).toBeUndefined();
  expect(askOf(edit, session)).toBeUndefined();
});

test('the history of a very long turn repeats none of what was told', () => {
  const { events, recorder } = listen();
  const items = Array.from({ length: 500 }, (_, n) => ({ type: 'agentMessage', id: `m${n}`, text: `${n}` }));
  new Transcript(recorder).replay({ id: 't', status: 'inProgress', items: items.slice(0, 450) });
  new Transcript(recorder).replay({ id: 't', status: 'completed', items });

  expect(events.flatMap(({ markdown }) => markdown ?? [])).toEqual(items.map(({ text }) => text));
});

test.each([
  ["/bin/zsh -lc 'a | b # c\nd *'", 'a | b # c\nd *'],
  [`/bin/bash -lc "echo 'x' "'$HOME'`, "echo 'x' $HOME"],
  ["./bin/bash -lc 'ls'", "./bin/bash -lc 'ls'"],
  ["/bin/bash -lc 'ls' more", "/bin/bash -lc 'ls' more"],
])('the command %j is shown as %j', (command, shown) => {
  expect(unwrapCommand(command)).toBe(shown);
});

test('a long title is not cut inside a word, which the redactor would then not know as a secret', () => {
  for (let padding = 140; padding < 200; padding++) {
    const command = `echo ${'x'.repeat(padding)} ${DUMMY_TOKENS.github} and more`;
    const { title } = stepOf({ type: 'commandExecution', id: 'c', command }, '/repo');

    expect(title.length).toBeLessThanOrEqual(200);
    expect(createRedactor()(title)).not.toContain('ghp_');
  }
});
