import { expect, test } from 'vitest';
import { formOf } from '../../src/domain/form.js';
import { requestNote } from '../../src/front-ends/personal/notes.js';
import { personalVerbs } from '../../src/front-ends/personal/verbs.js';

/** The answer that the engine gets, when a verb is given the code of this request. */
async function answerOf(request, name, input = {}, state = 'running') {
  const commands = [];
  const verbs = personalVerbs({
    codes: new Map([['c1', { type: 'request', sessionId: 's1', requestId: 'r1' }]]),
    engine: {
      read: async () => [{ state, requests: [{ id: 'r1', request }] }],
      run: async (command) => commands.push(command),
    },
  });
  await verbs.find((verb) => verb.name === name).run({ code: 'c1', ...input }, {});
  return commands[0].input.answer;
}

test('a form shows who asks and why, and an optional field can be left out', async () => {
  const form = formOf('tracker', 'File the bug?', {
    properties: { team: { type: 'string', description: 'Who gets it' }, title: { type: 'string' } },
    required: ['title'],
  });
  expect(requestNote(form, 's1', () => 'c1')).toMatch(
    /tracker: File the bug\?.*Who gets it.*`-`.*!choose c1/s,
  );
  expect(await answerOf(form, 'choose', { answers: '-\n-' })).toEqual({
    type: 'answers',
    answers: [[], ['-']],
  });
});

test('a form with no fields is accepted with `!allow`', async () => {
  const form = formOf('tracker', 'Go on?', {});
  expect(requestNote(form, 's1', () => 'c1')).toMatch(/Go on\?.*!allow c1/s);
  expect(await answerOf(form, 'allow')).toEqual({ type: 'answers', answers: [] });
});

test("a pause holds up an agent's request, and not a card of Hero's own", async () => {
  const push = { type: 'proposal', title: 'Push', text: '', choices: ['Push'] };
  expect(await answerOf(push, 'allow', {}, 'paused')).toMatchObject({ type: 'allow' });
  await expect(answerOf({ type: 'plan', markdown: '' }, 'allow', {}, 'paused')).rejects.toThrow('!resume s1');
});
