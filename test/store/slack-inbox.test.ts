import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Store } from '../../src/engine/store.js';
import { SlackInbox } from '../../src/front-ends/slack/receive/inbox.js';
import { scratch } from '../support/scratch.js';

const thread = { channel: 'C1', threadTs: '1700000000.000000' };
const message = (n) => ({ ...thread, ts: `1700000000.00000${n}`, user: 'U1', text: `${n}`, edited: false });

function open() {
  const store = new Store(join(scratch(), 'hero.db'));
  onTestFinished(() => store.close());
  return { store, inbox: new SlackInbox(store.db) };
}

it('gives messages in the order they were written, not the order they came', () => {
  const { inbox } = open();
  for (const n of [3, 1, 2]) inbox.add(message(n));
  inbox.finish(message(1));
  expect(inbox.next(thread).text).toBe('2');
});

it('still refuses a repeat after its row is pruned, and prunes nothing that waits', () => {
  const { inbox, store } = open();
  for (const n of [1, 2]) inbox.add(message(n));
  inbox.finish(message(1));
  inbox.prune(Date.now() + 1);

  expect(store.db.all('SELECT ts FROM slack_inbox')).toEqual([{ ts: message(2).ts }]);
  expect(inbox.add(message(1))).toBe(false);
  expect(inbox.add(message(3))).toBe(true);
});
