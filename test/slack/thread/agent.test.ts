import { expect, test, vi } from 'vitest';
import { deliveryRig, numberedLines } from '../delivery-rig.js';

const approval = {
  type: 'approval',
  title: 'Run a command',
  format: 'command',
  detail: 'npm test',
  sessionScope: 'npm test',
};
const answer = (session, markdown, messageId = 'm1') =>
  session.inTurn({ kind: 'message', messageId, markdown });
const step = (session, stepId, status, output = undefined) =>
  session.inTurn({ kind: 'step', stepId, title: `Bash: ${stepId}`, status, output });

test('a quick answer is one message, even after a tool call', async () => {
  const session = await (await deliveryRig()).agent();
  session.begin();
  step(session, 'ls', 'done');
  answer(session, 'It is **fine**.');
  session.end();
  await session.settled();
  expect(session.texts()).toEqual([expect.stringMatching(/^It is \*+fine\*+\.$/)]);
});

test('a live answer grows in place, and a batch one waits until it is finished', async () => {
  const { agent } = await deliveryRig();
  const [batch, live] = [await agent({ streaming: 'batch' }), await agent()];
  for (const session of [batch, live]) {
    session.begin();
    session.draft({ type: 'message', messageId: 'm1', text: 'First line' });
  }
  await live.shows('First line');
  await batch.settled();
  expect(batch.texts()).toEqual([]);
  for (const session of [batch, live]) {
    answer(session, 'First line, and the rest');
    await session.settled();
    session.draft({ type: 'message', messageId: 'm1', text: 'First line, stale' });
    session.tell({ kind: 'notice', level: 'info', text: 'after' });
    await session.shows('after');
    expect(session.texts()).toEqual(['First line, and the rest', 'after']);
  }
});

test('steps are one progress line apart from the answer, or each listed when verbose', async () => {
  const { agent } = await deliveryRig();
  const [quiet, verbose] = [await agent(), await agent({ verbose: true })];
  for (const session of [quiet, verbose]) {
    session.begin();
    step(session, 'build', 'running');
    await session.shows('Bash: build');
    step(session, 'build', 'done', 'built');
    step(session, 'lint', 'running');
    step(session, 'lint', 'failed', 'two faults');
    answer(session, 'Lint fails.');
    session.end();
    await session.settled();
  }
  expect(quiet.texts()).toEqual([expect.stringContaining('2 steps, 1 failed'), 'Lint fails.']);
  expect(verbose.render()).toMatch(/✓ Bash: build.*built.*✗ Bash: lint.*two faults.*Lint fails/s);
});

test('code that spans messages stays intact, and a very long answer is also a file', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  const lines = Array.from({ length: 600 }, (_, index) => `def f${index}(**kw):  # note`);
  session.begin();
  answer(session, `Here:\n\n\`\`\`python\n${lines.join('\n')}\n\`\`\`\n\nDone.`);
  await session.settled();
  expect(
    session
      .texts()
      .join('\n')
      .match(/^def .*/gm),
  ).toEqual(lines);
  for (const text of session.texts()) expect((text.match(/^```/gm) ?? []).length % 2).toBe(0);
  expect(slack.files).toEqual([]);

  const long = numberedLines(9000).replaceAll('\n', '\n\n');
  answer(session, long, 'm2');
  await session.shows('line 9000');
  await session.settled();
  expect(slack.files.map(({ content }) => content === long)).toEqual([true]);
});

const CHANGELOG = Array.from({ length: 600 }, (_, n) => `## 1.${n}\n\n- Fix ${n}\n`).join('\n');
const TABLE = `| n | square |\n|---|---|\n${Array.from({ length: 2000 }, (_, n) => `| ${n} | ${n * n} |\n`).join('')}`;

test.each([
  ['a changelog', CHANGELOG, '1.599', false],
  ['a table', TABLE, '3996001', true],
])('%s is at most three messages, its file included', async (_what, markdown, end, isFile) => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  session.begin();
  answer(session, markdown);
  session.end();
  await session.settled();
  expect(session.replies().length).toBeLessThanOrEqual(3);
  expect(session.render()).toContain(end);
  expect(slack.files.map(({ content }) => content)).toEqual(isFile ? [markdown] : []);
});

test.each([
  [['failed', 'failed', 'done'], 'Ended after 2 min 5 s, and a step failed: Bash: npm run build', 'npm test'],
  [['failed'], 'Ended after 2 min 5 s, and a step failed: Bash: npm run build The last words.'],
  [['failed', 'done'], 'Finished after 2 min 5 s. The last words.'],
])(
  'a long turn whose build went %j is announced so',
  async (statuses, notification, later = 'npm run build') => {
    const session = await (await deliveryRig()).agent();
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 125_000);
    session.begin();
    clock.mockRestore();
    for (const [index, status] of statuses.entries())
      session.inTurn({
        kind: 'step',
        stepId: `s${index}`,
        title: `Bash: ${index ? later : 'npm run build'}`,
        status,
      });
    answer(session, 'The last words.');
    session.end();
    await session.settled();
    expect(session.replies().at(-1).text).toContain(notification);
  },
);

test('many headings and tables stay inside the limits of a message', async () => {
  const session = await (await deliveryRig()).agent();
  const table = (rows) => `| a | b |\n|---|---|\n${'| 1 | 2 |\n'.repeat(rows)}\n`;
  session.begin();
  answer(session, `${'# Title\n\ntext\n\n'.repeat(70)}${table(2)}${table(250)}The end`);
  await session.settled();
  expect(session.render().match(/Title/g)).toHaveLength(70);
  expect(session.render()).toContain('The end');
});

test.each([
  ['too long to lex', `Start\n\n${'> a\nb\n'.repeat(12_000)}\nThe end`],
  ['of hundreds of tables', `Start\n\n${'|a|\n|-|\n\n'.repeat(300)}The end`],
])('an answer %s is its two ends and a file', async (_how, markdown) => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  session.begin();
  answer(session, markdown);
  await session.settled();
  expect(session.replies().length).toBeLessThanOrEqual(4);
  expect(session.render()).toMatch(/Start.*The middle is left out.*The end/s);
  expect(slack.files.map(({ content }) => content === markdown)).toEqual([true]);
});

test('a failed turn calls the owner, and an interrupted answer stays as far as it got', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  session.begin();
  session.draft({ type: 'message', messageId: 'm1', text: 'Half an ans' });
  await session.shows('Half an ans');
  session.end({ outcome: 'interrupted' });
  await session.settled();
  session.begin();
  session.end({ outcome: 'failed', error: 'The login has expired.' });
  await session.settled();
  expect(session.texts()).toEqual([
    'Half an ans',
    'Interrupted',
    expect.stringContaining('login has expired'),
  ]);
  expect(session.replies().map(slack.pings)).toEqual([[], [], ['UOWNER']]);
});

test.each([
  ['answered', /Allowed for the session by .*(UMEMBER|member)/i],
  ['terminal', /Answered at the terminal/],
  ['withdrawn', /Withdrawn/],
])('an approval calls the owner, and says that it was closed as %s', async (how, verdict) => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  session.tell({ kind: 'request.opened', requestId: 'r1', request: approval });
  await session.settled();
  const [card] = session.replies();
  expect(slack.buttonsOf(card)).toEqual(['Allow', 'Allow for session', 'Deny']);
  expect(slack.pings(card)).toEqual(['UOWNER']);

  if (how === 'answered') {
    const given = { kind: 'request.answered', requestId: 'r1', answer: { type: 'allow', scope: 'session' } };
    session.tell(given, { actor: { via: 'slack', id: 'UMEMBER' } });
  }
  session.tell({ kind: 'request.closed', requestId: 'r1', how });
  await session.settled();
  expect(slack.textOf(card)).toMatch(verdict);
  expect(slack.textOf(card)).toContain('npm test');
  expect(slack.buttonsOf(card)).toEqual([]);
});

test('a long command is attached before its buttons appear, with hidden characters shown', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  slack.fail('files.getUploadURLExternal', 500, { times: 2 });
  const detail = `${numberedLines(1000)}rm\u202e x`;
  session.tell({ kind: 'request.opened', requestId: 'r1', request: { ...approval, detail } });
  await session.settled();
  const [file, card] = session.replies();
  expect(file.files).toHaveLength(1);
  expect(slack.files[0].content).toBe(`${numberedLines(1000)}rm\\u{202e} x`);
  expect(slack.textOf(card)).toContain('Only the start is shown');
});

test('a plan too long to lex, and a command with too much to write out, are attached whole', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  const markdown = `# Plan\n\nTest it.${' '.repeat(70_000)}Then delete it.`;
  const detail = `rm${'\u202e'.repeat(20_001)}`;
  session.tell({ kind: 'request.opened', requestId: 'r1', request: { type: 'plan', markdown } });
  session.tell({ kind: 'request.opened', requestId: 'r2', request: { ...approval, detail } });
  await session.settled();
  expect(slack.files.map(({ content }) => [markdown, detail].indexOf(content))).toEqual([0, 1]);
  const [, plan, , command] = session.texts();
  expect(plan).toMatch(/Test it.*Only the start is shown/s);
  expect(command).toMatch(/rm\\u\{202e\}.*may not read as it would run/s);
  expect(command).not.toContain('\u202e');
});

test('questions, plans and dialogs get controls that Slack accepts', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  const options = Array.from({ length: 12 }, (_, index) => ({ label: `${'long '.repeat(30)}${index}` }));
  const colour = {
    text: 'Which colour?',
    multiple: false,
    options: [{ label: 'Red', description: 'warm' }, { label: 'Blue' }],
  };
  const requests = [
    { type: 'question', questions: [colour] },
    {
      type: 'question',
      questions: [
        colour,
        { text: 'Which?', multiple: true, options },
        { text: 'Why?', multiple: false, options: [] },
      ],
    },
    { type: 'plan', markdown: '# Plan\n\n1. Test\n2. Ship' },
    { type: 'dialog', screen: 'Trust this folder?\n> 1. Yes\n  2. No' },
  ];
  for (const [index, request] of requests.entries())
    session.tell({ kind: 'request.opened', requestId: `r${index}`, request });
  await session.settled();
  expect(session.replies().map(slack.buttonsOf)).toEqual([
    ['Red', 'Blue', 'Submit'],
    ['Submit'],
    ['Approve', 'Send feedback'],
    ['Up', 'Down', 'Enter', 'Escape', '1', '2'],
  ]);
});

test('an answer that was cut short is completed in its place, if a revived agent has the whole of it', async () => {
  const session = await (await deliveryRig()).agent();
  session.begin();
  session.draft({ type: 'message', messageId: 'm1', text: 'line 1\n' });
  await session.shows('line 1');
  session.end({ outcome: 'interrupted' });
  session.begin();
  session.inTurn({ kind: 'message', messageId: 'm1', markdown: 'line 1\nline 2' });
  session.end();
  await session.settled();
  expect(session.texts()).toEqual(['line 1\nline 2', 'Interrupted']);
});
