import { expect, test } from 'vitest';
import { commandOf } from '../../src/front-ends/slack/receive/clicks.js';
import { commandButton } from '../../src/front-ends/slack/render/blocks.js';
import { renderOpenRequest } from '../../src/front-ends/slack/render/request.js';

const to = { session: 's1', request: 'r1' };
const long = 'a label far longer than Slack allows '.repeat(80);
const one = { text: 'Which one?', multiple: false, options: [{ label: 'Red' }, { label: long }] };
const several = { text: 'Which ones?', multiple: true, options: [{ label: 'A' }, { label: 'B' }] };

function click(request, label, fields = {}) {
  const buttons = renderOpenRequest(request, to, '').blocks.flatMap((block) =>
    block.type === 'actions' ? block.elements : [],
  );
  const values = Object.fromEntries(Object.entries(fields).map(([id, state]) => [id, { [id]: state }]));
  const button = buttons.find(({ text }) => text.text.startsWith(label));
  return commandOf(
    { actions: [button], state: { values } },
    { read: async () => [{ requests: [{ id: to.request, request }] }] },
  );
}

const answering = (answer) => ({ verb: 'answer', input: { ...to, answer } });

test('a button gives back its command, and other actions give nothing', async () => {
  const button = commandButton('Pause', 'pause', { session: 's1' });
  const read = (action) => commandOf({ actions: [action] });
  expect(await read(button)).toEqual({ verb: 'pause', input: { session: 's1' } });
  expect(await read({ ...button, value: '{' })).toHaveProperty('problem');
  expect(await read({ action_id: 'choice-0-0' })).toBeUndefined();
});

test('one click answers a lone question with the whole label', async () => {
  expect(await click({ type: 'question', questions: [one] }, 'a label')).toEqual(
    answering({ type: 'answers', answers: [[long]] }),
  );
});

test('a form gathers choices and free text, and names what is unanswered', async () => {
  const request = { type: 'question', questions: [one, several] };
  const first = { 'choice-0-0': { selected_option: { value: '0' } }, 'text-0': { value: null } };
  const second = { 'choice-1-0': { selected_options: [{ value: '1' }] }, 'text-1': { value: ' C ' } };
  expect((await click(request, 'Submit', first)).problem).toContain('Which ones?');
  expect(await click(request, 'Submit', { ...first, ...second })).toEqual(
    answering({ type: 'answers', answers: [['Red'], ['B', 'C']] }),
  );
});

test('feedback on a plan denies it with the reason, and must not be empty', async () => {
  const plan = { type: 'plan', markdown: 'Do it' };
  expect(await click(plan, 'Send feedback')).toHaveProperty('problem');
  expect(await click(plan, 'Send feedback', { feedback: { value: 'Test first' } })).toEqual(
    answering({ type: 'deny', reason: 'Test first' }),
  );
});
