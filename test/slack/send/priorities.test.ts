import { expect, test } from 'vitest';
import { until } from '../../support/until.js';
import { deliveryRig, numberedLines } from '../delivery-rig.js';

const owner = { via: 'slack', id: 'UOWNER' };

test("an approval, an answer and a quick command's output go ahead of builds that ended before them", async () => {
  const { slack, shell, agent, store, callsOf } = await deliveryRig({ rateScale: 10 });
  const builds = [];
  for (let n = 0; n < 10; n++) builds.push(await shell());
  const [quick, answering, asking] = [await shell(), await agent(), await agent()];
  const limit = slack.fail('chat.postMessage', 429, { retryAfter: 2 });
  builds[0].command(numberedLines(1000));
  await until('the 429', () =>
    store.journal.read({ kinds: ['slack.sent'] }).some(({ event }) => event.error),
  );
  const before = callsOf('chat.postMessage').length;
  store.transaction(() => {
    for (const build of builds.slice(1)) build.command(numberedLines(1000));
    quick.command('mine\n');
    answering.begin();
    answering.inTurn({ kind: 'message', messageId: 'm1', markdown: 'Yes.' });
    answering.end();
    const request = { type: 'approval', title: 'Run', format: 'command', detail: 'ls' };
    asking.tell({ kind: 'request.opened', requestId: 'r1', request });
  });
  for (const session of [...builds, quick, answering, asking]) await session.settled();

  const order = callsOf('chat.postMessage')
    .slice(before)
    .map(({ args }) => args.thread_ts);
  expect(limit.hits).toBe(1);
  expect(order.slice(0, 3).sort()).toEqual([quick.ts(), answering.ts(), asking.ts()]);
  for (const build of builds) {
    expect(
      build
        .texts()
        .join('\n')
        .match(/^line \d+$/gm),
    ).toHaveLength(1000);
  }
});

/** Has the session accept a reply from Slack, and start a turn for it. */
function accept({ slack }, session, inputId) {
  const reply = slack.say({ channel: session.card().channel, thread: session.ts(), text: 'go' });
  const source = { channel: reply.channel, ts: reply.ts };
  const cause = { actor: owner, traceId: `slack:${reply.channel}:${reply.ts}` };
  session.tell({ kind: 'input.queued', text: 'go', inputId, source }, cause);
  session.tell({ kind: 'input.accepted', inputId, source }, cause);
  session.begin(cause);
  return reply;
}

test('when reactions run low, a reply that has its answer gets none, and one that waits does', async () => {
  const rig = await deliveryRig({ rateScale: 1 });
  const { slack, callsOf } = rig;
  const sessions = [];
  for (let n = 0; n < 20; n++)
    sessions.push(await rig.shell({ channel: slack.createChannel({ name: `c${n}` }) }));
  const slow = sessions.pop();
  const replies = sessions.map((session, index) => {
    const reply = accept(rig, session, index);
    session.print('done\n');
    session.end();
    return reply;
  });
  const waiting = accept(rig, slow, 100);
  await until('a reaction', () => slack.reactionsOf(waiting).includes('eyes'));
  for (const session of sessions) await session.settled();

  expect(callsOf('reactions.add').length).toBeLessThan(sessions.length);
  // Each still bears a mark that a restored database would see.
  const marks = sessions.map((session) => session.replies()[0].metadata.event_payload.answers);
  expect(marks).toEqual(replies.map(({ ts }) => ts));
});

test('a reaction that only a 429 holds up is sent, though the answer is there', async () => {
  const rig = await deliveryRig();
  const session = await rig.shell();
  rig.slack.fail('reactions.add', 429, { retryAfter: 1 });
  const reply = accept(rig, session, 1);
  session.print('done\n');
  session.end();
  await session.settled();
  expect(rig.slack.reactionsOf(reply)).toEqual(['eyes']);
});
