// Moments that the real server passes through in milliseconds, held still. The answers are those of Codex 0.177.3.
import { expect, test } from 'vitest';
import { CodexRecorder, emptyState } from '../../../src/runtimes/codex/checkpoint.js';
import { Refusal } from '../../../src/runtimes/codex/connection.js';
import { Conversation } from '../../../src/runtimes/codex/conversation.js';

const prompt = {
  type: 'userMessage',
  id: 'u',
  clientId: 'hero-1',
  content: [{ type: 'text', text: 'hello' }],
};
const answer = { type: 'agentMessage', id: 'a', text: 'You said: hello' };
const STARTING = { id: 't', status: 'interrupted', completedAt: null, items: [] };
const ENDING = { ...STARTING, items: [prompt] };
const ENDED = { id: 't', status: 'completed', completedAt: 1, items: [prompt, answer] };

const IDLE = 'no active turn to steer';
const RUNNING = 'expected active turn id `none` but found `t`';

const SENT = { clientId: 'hero-1', text: 'hello' };
const TAKEN = { ...SENT, taken: { turnId: 't', first: true } };

/** Joins a thread whose status is idle. Each reading of its history gives the next listing, or the last again. */
async function join(message, steerRefusal, ...listings) {
  const events = [];
  const sent = [];
  const thread = { id: 'thread', ephemeral: false, status: { type: 'idle' } };
  const answers = {
    'thread/resume': () => ({ thread, model: 'm' }),
    'thread/read': () => ({ thread }),
    'thread/loaded/list': () => ({ data: [thread.id] }),
    'thread/turns/list': () => ({ data: listings.length > 1 ? listings.shift() : listings[0] }),
    'turn/steer': () => Promise.reject(new Refusal(steerRefusal)),
    'turn/start': ({ input }) => sent.push(input[0].text) && { turn: { id: 'new' } },
  };
  const connection = { inbox: [], isOpen: true, call: async (method, params) => answers[method](params) };
  const context = { dir: '', session: {}, report: (told) => events.push(...told), draft() {} };
  const state = { ...emptyState(), threadId: thread.id, terminal: 'up', model: 'm', outbox: [message] };
  const conversation = new Conversation(connection, new CodexRecorder(context, state, new Set()));
  await conversation.join();
  return { sent, conversation, told: events.map(({ kind, outcome, text }) => outcome ?? text ?? kind) };
}

test.each([
  ['whose call got no answer', SENT],
  ['that a turn took', TAKEN],
])('a message %s is not sent again, however long its turn takes to show', async (_what, message) => {
  const { sent, told, conversation } = await join(message, RUNNING, []);

  expect([sent, told]).toEqual([[], []]);
  expect(await conversation.isIdle()).toBe(false);
});

test('a turn that is starting looks cut off, and is not', async () => {
  expect(await join(TAKEN, RUNNING, [STARTING])).toMatchObject({
    sent: [],
    told: ['input.read', 'turn.started'],
  });
});

test('a turn that ends while the history is read keeps its answer', async () => {
  const told = ['input.read', 'turn.started', 'message', 'done'];
  expect(await join(TAKEN, IDLE, [ENDING], [ENDED])).toMatchObject({ sent: [], told });
});

test('a turn that runs from start to end during a join is found before anything is sent', async () => {
  expect((await join(SENT, IDLE, [], [ENDED])).sent).toEqual([]);
});

test('a turn that is not running and still looks cut off is lost', async () => {
  expect(await join(TAKEN, IDLE, [ENDING])).toMatchObject({
    sent: [],
    told: ['input.read', 'turn.started', 'lost'],
  });
});

test('a message that an idle server does not have is sent', async () => {
  expect(await join(SENT, IDLE, [])).toMatchObject({ sent: ['hello'], told: [] });
});

test('a message that may have begun a turn which was called off does not undo that', async () => {
  const { sent, told } = await join(SENT, IDLE, [{ ...STARTING, completedAt: 1 }]);

  expect([sent, told.at(-1)]).toEqual([[], expect.stringContaining('did not read')]);
});

test.each([
  ['its turn left no trace', TAKEN, IDLE, []],
  ['its turn is cut off though the server lives', TAKEN, IDLE, [STARTING]],
  ['its server died before answering', { ...SENT, orphaned: true }, IDLE, []],
  ["the server's answer is not understood", SENT, 'input must not be empty', []],
])('a message is called uncertain if %s', async (_why, message, refusal, listing) => {
  const { sent, told, conversation } = await join(message, refusal, listing);

  expect([sent, told.at(-1)]).toEqual([[], expect.stringContaining('cannot tell whether')]);
  expect(await conversation.isIdle()).toBe(true);
});
