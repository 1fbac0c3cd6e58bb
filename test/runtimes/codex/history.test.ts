import { expect, test } from 'vitest';
import { Threads } from '../../../src/runtimes/codex/threads.js';

// As Codex 0.177.3 lists one turn: while it ends, and afterwards.
const prompt = { type: 'userMessage', id: 'u', content: [{ type: 'text', text: 'hello' }] };
const answer = { type: 'agentMessage', id: 'a', text: 'You said: hello' };
const ENDING = { id: 't', status: 'interrupted', completedAt: null, items: [prompt] };
const ENDED = { id: 't', status: 'completed', completedAt: 1, items: [prompt, answer] };

function unreadAfter(...listings) {
  const connection = { call: async () => ({ data: [listings.shift()] }) };
  return new Threads(connection, {}).unreadTurns({ threadId: 'thread', floor: '' });
}

test('a turn that ends while the history is read keeps its answer', async () => {
  expect(await unreadAfter(ENDING, ENDED)).toEqual([ENDED]);
});

test('a turn that still looks cut off at a second look is given as it is', async () => {
  expect(await unreadAfter(ENDING, ENDING)).toEqual([ENDING]);
});
