import { expect, test } from 'vitest';
import { until } from '../../support/until.js';
import { deliveryRig, numberedLines } from '../delivery-rig.js';

const linesOf = (session) =>
  session
    .texts()
    .join('\n')
    .match(/^line \d+$/gm) ?? [];
const expected = (count) => numberedLines(count).trimEnd().split('\n');

test.each(['drop-response', 'drop-request', 500, 429, 'internal_error'])(
  'a card, a post, an edit and a file each arrive once through %s',
  async (fault) => {
    const { slack, create } = await deliveryRig({ pageSize: 2 });
    const failOnce = (method) => slack.fail(method, fault, { times: 1, retryAfter: 1 });
    failOnce('chat.postMessage');
    const session = create();
    await session.settled();
    const faults = ['chat.postMessage', 'chat.update', 'files.completeUploadExternal'].map(failOnce);
    session.begin();
    session.print('line 1\n');
    await session.shows('line 1');
    session.print('line 2\n');
    session.end();
    session.tell({ kind: 'notice', level: 'info', text: '', block: 'x'.repeat(9000) });
    session.command('line 3\n');
    await session.settled();

    expect(faults.map(({ hits }) => hits)).toEqual([1, 1, 1]);
    expect(slack.messages()).toHaveLength(1);
    expect(linesOf(session)).toEqual(expected(3));
    expect(session.replies().map(({ files = [] }) => files.length)).toEqual([0, 1, 0]);
  },
);

test('a root and an answer that Slack stalls while Hero dies each appear once', async () => {
  const rig = await deliveryRig();
  const { slack } = rig;
  const dieDuringPost = async (act) => {
    const stall = slack.fail('chat.postMessage', 'stall', { times: 1 });
    const result = act();
    await until('the post', () => stall.hits);
    await rig.kill();
    rig.restart();
    return result;
  };
  const session = await dieDuringPost(() => rig.create());
  expect(rig.delivery.awaitsRoot(slack.channel)).toBe(true);
  await session.settled();
  expect(rig.delivery.awaitsRoot(slack.channel)).toBe(false);
  await dieDuringPost(() => {
    session.command('line 1\n');
    session.command('line 2\n');
  });
  session.command('line 3\n');
  await session.settled();
  expect(slack.messages()).toHaveLength(1);
  expect(linesOf(session)).toEqual(expected(3));
});

test('a post that arrives only after it was sent again is deleted', async () => {
  const rig = await deliveryRig();
  const { slack } = rig;
  const session = await rig.shell();
  const dieFirst = () => Boolean(rig.kill());
  const lost = slack.fail('chat.postMessage', 'drop-request', { times: 1, when: dieFirst });
  session.command('line 1\n');
  await until('the post', () => lost.hits);
  const late = rig.callsOf('chat.postMessage')[1].args;
  rig.restart();
  await session.shows('line 1');
  const headers = { authorization: `Bearer ${slack.botToken}`, 'content-type': 'application/json' };
  await fetch(new URL('chat.postMessage', slack.env.SLACK_API_URL), {
    method: 'POST',
    headers,
    body: JSON.stringify(late),
  });
  expect(linesOf(session)).toHaveLength(2);
  await until('one copy', () => linesOf(session).length === 1);
});

test('an outage with a restart in it loses and repeats nothing, and shows in the findings', async () => {
  const rig = await deliveryRig();
  const session = await rig.shell();
  rig.slack.outage(true);
  session.command('line 1\n');
  await until('a finding', () => rig.delivery.findings()[0].level === 'warning');
  expect(rig.delivery.backlog(session.id)).toMatchObject({ count: 1, lastError: expect.any(String) });
  await rig.kill();
  session.command('line 2\n');
  rig.restart();
  rig.slack.outage(false);
  await session.settled();
  expect(linesOf(session)).toEqual(expected(2));
  expect(rig.delivery.findings()).toMatchObject([{ level: 'ok' }]);
});

test("100 quick commands merge into a few posts at Slack's own rates", async () => {
  const { shell, callsOf } = await deliveryRig({ rateScale: 1 });
  const session = await shell();
  for (let line = 1; line <= 100; line++) {
    session.command(`line ${line}\n`);
    await new Promise(setImmediate);
  }
  await session.settled();
  expect(linesOf(session)).toEqual(expected(100));
  expect(callsOf('chat.postMessage').length).toBeLessThan(12);
});

test('an approval goes first, and a long queue does not hold up another session', async () => {
  const { slack, shell, agent, store } = await deliveryRig({ rateScale: 5 });
  const [noisy, quiet, asking] = [await shell(), await shell(), await agent()];
  const limit = slack.fail('chat.postMessage', 429, { times: 1, retryAfter: 1 });
  for (let turn = 0; turn < 6; turn++) noisy.command(numberedLines(800));
  await until(
    'the 429',
    () => limit.hits && store.journal.read({ kinds: ['slack.sent'] }).some(({ event }) => event.error),
  );
  store.transaction(() => {
    quiet.command('mine\n');
    const request = { type: 'approval', title: 'Run', format: 'command', detail: 'ls' };
    asking.tell({ kind: 'request.opened', requestId: 'r1', request });
  });
  for (const session of [noisy, quiet, asking]) await session.settled();
  const firstTs = (session, index = 0) => Number(session.replies()[index].ts);
  expect(firstTs(asking)).toBeLessThan(firstTs(noisy));
  expect(firstTs(quiet)).toBeLessThan(firstTs(noisy, 2));
});

test('rejected blocks fall back to plain text that keeps its buttons and pings nobody', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent({ owner: 'local' });
  slack.fail('chat.postMessage', 'invalid_blocks', { times: 1 });
  const request = { type: 'approval', title: 'Run', format: 'command', detail: 'echo <!here>' };
  session.tell({ kind: 'request.opened', requestId: 'r1', request });
  await session.shows('echo <!here>');
  expect(slack.buttonsOf(session.replies()[0])).toEqual(['Allow', 'Deny']);

  slack.fail('chat.postMessage', 'invalid_blocks', { times: 2 });
  session.tell({ kind: 'notice', level: 'info', text: '<!channel>', block: numberedLines(700) });
  await session.settled();
  expect(session.render()).toContain('Cut to fit');
  expect(slack.files[0].content).toContain(numberedLines(700).trimEnd());
  expect(session.replies().flatMap(slack.pings)).toEqual([]);
});

/** Starts an answer that is shown as far as `start`. */
async function halfWritten(start = 'The start.') {
  const rig = await deliveryRig();
  const session = await rig.agent();
  session.begin();
  session.draft({ type: 'message', messageId: 'm1', text: start });
  await session.shows(start);
  const finish = async (markdown) => {
    session.inTurn({ kind: 'message', messageId: 'm1', markdown });
    session.end();
    await session.settled();
  };
  return { slack: rig.slack, session, finish };
}

test.each(['block_mismatch', 'msg_too_long', 'invalid_blocks', 'a_new_error'])(
  'an answer whose edit gets %s is posted anew, whole and once',
  async (error) => {
    const { slack, session, finish } = await halfWritten();
    slack.fail('chat.update', error, { times: Infinity, when: ({ ts }) => ts !== session.ts() });
    await finish(`The start. ${'Ещё слово & '.repeat(400)}The end.`);
    expect(session.texts()).toEqual([expect.stringMatching(/^The start\..*The end\.$/s)]);
  },
);

test('a live answer whose edits are refused does not flood its thread', async () => {
  const { slack, session, finish } = await halfWritten();
  const fault = slack.fail('chat.update', 'msg_too_long', {
    times: Infinity,
    when: ({ ts }) => ts !== session.ts(),
  });
  for (const round of [1, 2, 3, 4]) {
    session.draft({ type: 'message', messageId: 'm1', text: `The start. ${round}` });
    await until('a refusal', () => fault.hits >= round);
    await session.settled();
  }
  await finish('The start. 4');
  expect(session.texts()).toEqual(['The start. 4']);
  const posts = slack.calls.filter(
    ({ method, args }) => method === 'chat.postMessage' && args.text.includes('The start'),
  );
  expect(posts).toHaveLength(4);
});

test('the plainer forms of an edit keep to its rules on bytes and rich text', async () => {
  const { slack, session, finish } = await halfWritten();
  for (const word of ['плавно', 'голый']) {
    slack.fail('chat.update', 'invalid_blocks', { when: ({ ts }) => ts !== session.ts() });
    session.draft({ type: 'message', messageId: 'm1', text: `${word} & `.repeat(600) });
    await session.shows(word);
  }
  expect(session.texts()).toEqual([expect.stringContaining('Cut to fit')]);

  await finish('голый & '.repeat(600));
  expect(session.texts().join().match(/голый/g)).toHaveLength(600);
});

test('a message that Slack takes in no form is a file, and a card that it will not edit is owned up to', async () => {
  const { slack, agent } = await deliveryRig();
  const session = await agent();
  slack.fail('chat.postMessage', 'msg_too_long', { times: 3 });
  session.tell({ kind: 'notice', level: 'info', text: 'Every word counts.' });
  await session.settled();
  expect(slack.files.map(({ content }) => content)).toEqual(['Every word counts.']);

  slack.fail('chat.update', 'block_mismatch', { times: Infinity });
  for (const state of ['paused', 'closing']) {
    session.move(state);
    await session.settled();
  }
  expect(session.render().match(/refused to update this session's card \(block_mismatch\)/g)).toHaveLength(1);
});

test('a file that Slack refuses is owned up to, and holds nothing up', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  slack.fail('files.getUploadURLExternal', 'file_uploads_disabled');
  session.command(numberedLines(5000));
  session.command('next\n');
  await session.settled();
  expect(session.render()).toMatch(/refused the file.*file_uploads_disabled.*next/s);
});

test('the bot joins a public channel that it is not in', async () => {
  const { slack, shell } = await deliveryRig();
  const channel = slack.createChannel({ name: 'new', botIsMember: false });
  await shell({ channel });
  expect(slack.messages(channel).filter(({ subtype }) => !subtype)).toHaveLength(1);
});

test.each([true, false])(
  'a deleted thread blocks no other session (stray replies: %s)',
  async (strayReplies) => {
    const { slack, shell, delivery } = await deliveryRig({ strayReplies });
    const [deleted, other] = [await shell(), await shell()];
    slack.deleteThread(slack.channel, deleted.ts());
    deleted.command('lost\n');
    other.command('fine\n');
    await other.shows('fine');
    await until('a finding', () => delivery.findings()[0].detail.includes(`${deleted.id} was deleted`));
    await until('no stray message', () => slack.messages().length === 1);
  },
);

test('an archived channel and a revoked token are findings, and delivery resumes after each', async () => {
  const { slack, shell, delivery } = await deliveryRig();
  const channel = slack.createChannel({ name: 'old', botIsMember: true });
  const [archived, other] = [await shell({ channel }), await shell()];
  const problem = (text) =>
    until(text, () =>
      delivery.findings().some(({ level, fix }) => level === 'problem' && fix.includes(text)),
    );
  slack.archive(channel, true);
  archived.command('line 1\n');
  other.command('line 1\n');
  await problem('Unarchive');
  await other.shows('line 1');
  slack.archive(channel, false);

  const restore = slack.revokeToken();
  other.command('line 2\n');
  await problem('new bot token');
  restore();
  await Promise.all([archived.settled(), other.settled()]);
  expect([linesOf(archived), linesOf(other)]).toEqual([expected(1), expected(2)]);
});

test('stopping sends what is ready', async () => {
  const { shell, delivery } = await deliveryRig();
  const session = await shell();
  session.command('line 1\n');
  await delivery.stop(20_000);
  expect(linesOf(session)).toEqual(expected(1));
});

test('a card that changes back while the answer to its edit is lost ends up right', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  slack.fail('chat.update', 'drop-response', { times: 1 });
  session.move('paused');
  await session.shows('paused');
  session.move('idle');
  await session.settled();
  expect(slack.buttonsOf(session.card())).toEqual(['Pause', 'Stop']);
});

test('a message that someone deletes while it is live is posted again', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  session.begin();
  session.print('line 1\n');
  await session.settled();
  slack.remove(session.replies()[0]);
  session.print('line 2\n');
  session.end();
  await session.settled();
  expect(linesOf(session)).toEqual(expected(2));
});

test('parts that share a message all stay in it, through a restart, a refusal and a lost response', async () => {
  const rig = await deliveryRig();
  const session = await rig.shell();
  await rig.kill();
  for (const text of ['line 1', 'line 2']) session.tell({ kind: 'notice', level: 'info', text });
  for (const kind of ['drop-request', 429, 'drop-response']) {
    const fault = rig.slack.fail('chat.postMessage', kind, { times: 1, retryAfter: 1 });
    rig.restart();
    await until(`the ${kind}`, () => fault.hits > 0);
    if (kind === 429)
      await until('the refusal', () => JSON.stringify(rig.store.journal.read()).includes('ratelimited'));
    await rig.kill();
  }
  rig.restart();
  await session.settled();
  expect(linesOf(session)).toEqual(expected(2));
});
