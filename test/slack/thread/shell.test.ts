import { expect, test, vi } from 'vitest';
import { until } from '../../support/until.js';
import { deliveryRig, numberedLines } from '../delivery-rig.js';

const linesIn = (texts) => texts.join('\n').match(/^line \d+$/gm) ?? [];
const owner = { via: 'slack', id: 'UOWNER' };

test('the card is the root, and its buttons follow the state', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell({ confined: false, model: 'opus' });
  for (const fact of [
    's1',
    'api',
    'main',
    'shell',
    'opus',
    'idle',
    'workspace',
    'unconfined',
    'hero attach s1',
  ]) {
    expect(slack.textOf(session.card())).toContain(fact);
  }
  expect(slack.buttonsOf(session.card())).toEqual(['Pause', 'Stop']);

  session.move('error', 'It died <!channel> three times.');
  await session.shows('three times');
  expect(slack.buttonsOf(session.card())).toEqual(['Retry', 'Stop']);
  expect(slack.pings(session.card())).not.toContain('channel');
  expect(slack.messages()).toHaveLength(1);
});

test('a session with a thread gets its card as a reply, and one with no channel gets nothing', async () => {
  const { slack, shell, create } = await deliveryRig();
  create({ origin: undefined }).command('unseen\n');
  const root = slack.say({ text: 'start here' });
  const session = await shell({
    origin: { place: { channel: slack.channel }, thread: { threadTs: root.ts } },
    owner: 'local',
  });
  expect(session.ts()).toBe(root.ts);
  expect(session.replies().map(slack.pings)).toEqual([[]]);
  expect(slack.messages()).toHaveLength(1);
});

test('a quick command is a reaction and one post, audited under the trail of its input', async () => {
  const { slack, store, shell, callsOf } = await deliveryRig();
  const session = await shell();
  const said = slack.say({ thread: session.ts(), text: 'echo hi' });
  const cause = { actor: owner, traceId: 'slack:1' };
  const input = { inputId: 1, source: { channel: slack.channel, ts: said.ts } };
  session.tell({ kind: 'input.queued', text: 'echo hi', ...input }, cause);
  session.tell({ kind: 'input.dispatched', inputId: 1 }, cause);
  session.tell({ kind: 'input.accepted', ...input }, cause);
  session.begin(cause);
  session.print('hi\n');
  session.end();
  await session.settled();

  expect(session.texts()).toEqual(['```\nhi\n```']);
  expect(slack.reactionsOf(said)).toEqual(['eyes']);
  expect(callsOf('chat.update')).toEqual([]);
  const sent = store.journal.read({ traceId: 'slack:1', kinds: ['slack.sent'] });
  expect(sent.map(({ event }) => event.method).sort()).toEqual(['chat.postMessage', 'reactions.add']);
});

test('a silent command shows that it ended, and a failing one its exit code', async () => {
  const session = await (await deliveryRig()).shell();
  session.command('');
  await session.shows('Done, no output');
  session.command('no such file\n', 2);
  await session.shows('exit code 2');
  expect(session.texts()[1]).toContain('no such file');
});

test('output that fits three messages is messages only, however it arrives', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  session.begin();
  session.print(numberedLines(500));
  await session.shows('line 500');
  session.print(numberedLines(500, 501));
  session.end();
  await session.settled();
  expect(linesIn(session.texts())).toEqual(linesIn([numberedLines(1000)]));
  expect(session.replies()).toHaveLength(3);
  expect(slack.files).toEqual([]);
});

test('longer output keeps a live tail, and ends as an excerpt with the whole as a file', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  session.begin();
  for (let from = 1; from < 200_000; from += 10_000) session.print(numberedLines(10_000, from));
  await session.shows('line 200000');
  session.print('the end\n');
  await session.shows('the end');
  expect(slack.files).toEqual([]);
  session.end();
  await session.settled();

  expect(linesIn(session.texts())[0]).toBe('line 1');
  expect(session.render()).toContain('200,001 lines');
  expect(session.replies()).toHaveLength(3);
  expect(slack.files.map(({ content }) => content === `${numberedLines(200_000)}the end\n`)).toEqual([true]);
});

test('the thread and the file say how much output was skipped or pruned', async () => {
  const { slack, store, shell } = await deliveryRig();
  const session = await shell();
  session.begin();
  const throughSeq = session.print('y\n'.repeat(50_000));
  session.inTurn({ kind: 'output.skipped', bytes: 5_000_000 });
  session.print('last\n');
  await session.shows('5.0 MB skipped');
  store.db.run('UPDATE journal SET body = NULL WHERE seq = ?', throughSeq);
  session.tell({ kind: 'journal.pruned', kinds: ['output'], throughSeq, bytes: 100_000, lines: 50_000 });
  session.end();
  await session.settled();
  expect(session.render()).toContain('The oldest 100 KB was dropped');
  expect(slack.files[0].content).toMatch(/^\[The first 100 KB was dropped.*\n\[5.0 MB skipped.*\nlast\n$/);
});

test('what a program prints after a reply goes below the reply', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  session.begin();
  session.draft({ type: 'tail', text: 'Name? ' });
  await session.shows('Name?');
  for (const [inputId, name] of ['Ada', 'Bo'].entries()) {
    slack.say({ thread: session.ts(), text: `typed ${name}` });
    session.tell({ kind: 'input.dispatched', inputId });
    session.tell({ kind: 'input.accepted', inputId, program: 'python3' });
    session.print(`Hello ${name}\n`);
    await session.shows(`Hello ${name}`);
  }
  session.end();
  await session.settled();
  const order = session.render().match(/typed \w+|Hello \w+|Sent to python3/g);
  expect(order).toEqual(['typed Ada', 'Sent to python3', 'Hello Ada', 'typed Bo', 'Hello Bo']);
});

test('a full-screen program is one edited message', async () => {
  const session = await (await deliveryRig()).shell();
  session.begin();
  for (const text of ['load 0.1', 'load 0.2']) {
    session.draft({ type: 'screen', text });
    await session.shows(text);
  }
  expect(session.replies()).toHaveLength(1);
});

test('held input is explained once, and input from elsewhere is quoted', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  for (const why of ['starting', 'busy', 'paused', 'paused'])
    session.tell({ kind: 'input.held', inputId: 1, why });
  session.tell({ kind: 'input.refused', inputId: 1, why: 'The pane is dead.' });
  session.tell({ kind: 'input.uncertain', inputId: 2, why: 'Hero restarted.' });
  session.tell(
    { kind: 'input.queued', inputId: 3, text: 'ls <!here>' },
    { traceId: 'cli:3', actor: { via: 'cli', id: 'local' } },
  );
  session.tell({ kind: 'input.dispatched', inputId: 3 });
  session.tell({ kind: 'input.accepted', inputId: 3 }, { actor: owner, traceId: 'cli:3' });
  session.tell({ kind: 'prompt.typed', text: 'pwd' });
  await session.settled();
  expect(session.render().match(/is held/g)).toHaveLength(1);
  expect(session.render()).toMatch(
    /pane is dead.*Hero restarted.*command line.*ls <!here>.*at the terminal.*pwd/s,
  );
  expect(session.replies().flatMap(slack.pings)).toEqual([]);
});

test('the end of a long turn calls the owner in a new message', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 125_000);
  session.begin();
  clock.mockRestore();
  session.print('building\n');
  await session.shows('building');
  session.end();
  await session.settled();
  expect(session.replies().map(slack.pings)).toEqual([[], ['UOWNER']]);
});

test('a long command that fails is announced as failed', async () => {
  const { slack, shell } = await deliveryRig();
  const session = await shell();
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() - 125_000);
  session.begin();
  clock.mockRestore();
  session.end({ exitCode: 2 });
  await session.settled();
  const call = session.replies().at(-1);
  expect(slack.pings(call)).toEqual(['UOWNER']);
  expect(call.text).toContain('Failed after 2 min 5 s, with exit code 2');
  expect(session.render()).not.toContain('Finished');
});

test('a long notice is a file, and an ended session leaves its chain head and no stored text', async () => {
  const { slack, store, shell } = await deliveryRig();
  const session = await shell();
  session.tell({ kind: 'notice', level: 'info', text: 'The `diff`:', block: numberedLines(2000) });
  store.sessions.update(session.id, { phase: 'ended', state: 'closed', endedAt: Date.now() });
  session.tell({ kind: 'session.ended', chainHead: 'ab'.repeat(32) });
  await session.shows('ab'.repeat(32));
  await session.settled();
  expect(slack.files[0].content).toBe(numberedLines(2000));
  session.move('archived');
  await until('an empty outbox', () => store.db.all('SELECT key FROM slack_outbox').length === 0);
  expect(slack.buttonsOf(session.card())).toEqual([]);
});

test('lines that were shown as a draft before a reply are not repeated below it', async () => {
  const session = await (await deliveryRig()).shell();
  session.begin();
  session.draft({ type: 'tail', text: 'line 1\nline 2\n>>>' });
  await session.shows('>>>');
  session.tell({ kind: 'input.dispatched', inputId: 1 });
  session.print('line 1\nline 2\n');
  session.draft({ type: 'tail', text: '>>> again()\nline 2\n>>>' });
  await session.shows('again()');
  session.tell({ kind: 'input.dispatched', inputId: 2 });
  session.print('>>> again()\nline 2\n');
  session.print('>>> exit()\n');
  session.end();
  await session.settled();
  expect(session.texts().map((text) => text.replaceAll('```', '').trim())).toEqual([
    'line 1\nline 2\n>>>',
    '>>> again()\nline 2\n>>>',
    '>>> exit()',
  ]);
});

test('a command that is cut short keeps the lines that it had shown', async () => {
  const session = await (await deliveryRig()).shell();
  session.begin();
  session.draft({ type: 'tail', text: 'tick' });
  await session.shows('tick');
  session.end({ outcome: 'lost' });
  await session.settled();
  expect(session.texts()).toEqual([expect.stringMatching(/tick.*Cut short/s)]);
});
