import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HERO } from '../../src/domain/actor.js';
import { boundOutput, KEPT_OUTPUT_BYTES } from '../../src/engine/journal/retention.js';
import { verifyChain } from '../../src/engine/journal/verify.js';
import { Store } from '../../src/engine/store.js';
import { tryLock } from '../../src/store/database.js';
import { scratch } from '../support/scratch.js';

function storeWith(count, redact) {
  const store = new Store(join(scratch(), 'hero.db'), redact);
  onTestFinished(() => store.close());
  for (let n = 1; n <= count; n++)
    store.journal.append('s1', { kind: 'output', text: `${n}\n` }, { actor: HERO });
  return store;
}

test('an untouched journal verifies, across pages', async () => {
  const store = storeWith(450);
  expect(await verifyChain(store)).toEqual({
    intact: true,
    entries: 450,
    pruned: 0,
    head: store.journal.head(),
  });
});

test.each([
  ['changed text', [`UPDATE journal SET body = '{}' WHERE seq IN (4, 8)`], 4, 'altered'],
  ['a changed actor', [`UPDATE journal SET actor = 'UOTHER' WHERE seq = 5`], 5, 'altered'],
  ['erased text', ['UPDATE journal SET body = NULL WHERE seq = 3'], 3, 'altered'],
  ['a removed entry', ['DELETE FROM journal WHERE seq = 6'], 6, 'removed'],
  ['a removed start', ['DELETE FROM journal WHERE seq < 3'], 1, 'removed'],
  ['a removed end', ['DELETE FROM journal WHERE seq > 8'], 9, 'removed'],
  [
    'two swapped entries',
    ['UPDATE journal SET seq = -seq WHERE seq IN (4, 7)', 'UPDATE journal SET seq = 11 + seq WHERE seq < 0'],
    4,
    'reordered',
  ],
])('verifying names %s', async (_what, statements, seq, fault) => {
  const store = storeWith(10);
  for (const statement of statements) store.db.run(statement);
  expect(await verifyChain(store)).toMatchObject({ intact: false, seq, fault });
});

test('a removed end is still found after more is written', async () => {
  const store = storeWith(10);
  store.db.run('DELETE FROM journal WHERE seq = 10');
  store.journal.append(undefined, { kind: 'daemon', what: 'started' }, { actor: HERO });
  expect(await verifyChain(store)).toMatchObject({ seq: 10, fault: 'removed' });
});

test('endless output loses its oldest part, says how much, and still verifies', async () => {
  const store = storeWith(0);
  store.sessions.insert({ id: 's1', state: 'running' });
  const text = 'y\n'.repeat(128 * 1024);
  for (let n = 0; n < 100; n++) {
    store.journal.append('s1', { kind: 'output', text }, { actor: HERO });
    boundOutput(store, 's1', text.length);
  }
  const kept = store.journal.read({ kinds: ['output'] }).length * text.length;
  const gone = store.journal
    .read({ kinds: ['journal.pruned'] })
    .reduce((sum, { event }) => sum + event.bytes, 0);
  expect(kept).toBeLessThanOrEqual(KEPT_OUTPUT_BYTES);
  expect(kept + gone).toBe(100 * text.length);
  expect(await verifyChain(store)).toMatchObject({ intact: true, pruned: gone / text.length });
});

test('entries are redacted before they are stored', () => {
  const store = storeWith(0, (text) => text.replace('secret', '***'));
  store.journal.append(
    's1',
    { kind: 'command', verb: 'send', input: { deep: ['a secret'] } },
    { actor: HERO },
  );
  expect(store.journal.read()[0].event.input).toEqual({ deep: ['a ***'] });
});

test('a transaction that fails leaves no entry and no gap', async () => {
  const store = storeWith(2);
  const failing = () => {
    store.journal.append('s1', { kind: 'output', text: 'x' }, { actor: HERO });
    throw new Error('no');
  };
  expect(() => store.transaction(failing)).toThrow('no');
  expect(store.journal.append('s1', { kind: 'output', text: 'y' }, { actor: HERO })).toBe(3);
  expect(await verifyChain(store)).toMatchObject({ intact: true });
});

test('the database is private, and one from a newer Hero is refused', () => {
  const store = storeWith(1);
  for (const file of [store.path, `${store.path}-wal`]) expect(statSync(file).mode & 0o777).toBe(0o600);
  store.db.run('PRAGMA user_version = 999');
  expect(() => new Store(store.path)).toThrow('written by a newer Hero');
});

test('a file that is no database is named as corrupt', () => {
  const path = join(scratch(), 'hero.db');
  writeFileSync(path, 'not a database '.repeat(100));
  expect(() => new Store(path)).toThrow('is corrupt');
});

test('a lock has one holder at a time', () => {
  const path = join(scratch(), 'lock');
  const release = tryLock(path);
  expect(tryLock(path)).toBeUndefined();
  release();
  const again = tryLock(path);
  expect(again).toBeDefined();
  again();
});
