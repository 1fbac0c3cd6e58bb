import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { HERO } from '../../src/domain/actor.js';
import { Store } from '../../src/engine/store.js';
import { readerOf } from '../../src/front-ends/personal/outcomes.js';
import { personalTables } from '../../src/front-ends/personal/tables.js';
import { slackContextOn } from '../support/engine.js';
import { scratch } from '../support/scratch.js';

/** One session in a thread of this scope. A test plays the engine, by writing the journal. */
async function rig(scope) {
  const store = new Store(join(scratch(), 'hero.db'));
  onTestFinished(() => void store.close());
  const given = slackContextOn(store, {});
  const tables = personalTables(given);
  const thread = { workspace: 'T1', channel: 'D1', threadTs: '1.0', scope };
  store.sessions.insert({ id: 's1', phase: 'active', state: 'idle' });
  tables.threads.bind('s1', thread);
  const reader = await readerOf({ ...given, ...tables });
  const append = (traceId, ...events) => {
    for (const event of events) store.journal.append('s1', event, { actor: HERO, traceId });
    return reader.read();
  };
  return { ...tables, thread, append };
}

const LATE_STEP = { kind: 'step', turnId: 't1', stepId: 'a', title: 'sleep 60', status: 'done' };
const LATE_MESSAGE = { kind: 'message', turnId: 't1', messageId: 'm1', markdown: 'For the owner only' };
const QUEUED = { kind: 'input.queued', inputId: 1, text: 'hello' };
const STARTED = { kind: 'turn.started', turnId: 't2' };
const ANSWER = { kind: 'message', turnId: 't2', messageId: 'm2', markdown: 'Hi' };
const ENDED = { kind: 'turn.ended', turnId: 't2', outcome: 'done' };

it.each([
  [[ANSWER], { status: 'answered', answer: 'Hi' }],
  [[], { status: 'failed', why: 'The agent gave no answer.' }],
])('answers a sender with nothing that an earlier turn reported late', async (said, outcome) => {
  const { deliveries, thread, append } = await rig('dm');
  deliveries.add({ ...thread, traceId: 'theirs', ts: '2.0', sender: 'U2', status: 'waiting', receivedAt: 1 });
  await append('own', LATE_STEP, LATE_MESSAGE);
  await append('theirs', QUEUED, STARTED, ...said, ENDED);
  expect(deliveries.get('theirs')).toMatchObject(outcome);
});

it('writes one note for a turn that follows a late step', async () => {
  const { outbox, append } = await rig('self');
  await append('own', LATE_STEP, STARTED, ANSWER, ENDED);
  expect(outbox.all().map(({ text }) => text)).toEqual(['[Hero] Hi']);
});
