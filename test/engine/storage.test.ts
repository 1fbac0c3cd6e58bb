import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { JournalFeed } from '../../src/engine/journal/feed.js';
import { redactOldCheckpoints, SessionRecord } from '../../src/engine/sessions/record.js';
import { Store } from '../../src/engine/store.js';

function openStore(redact?) {
  const dir = mkdtempSync(join(tmpdir(), 'hero-'));
  const store = new Store(join(dir, 'hero.db'), redact);
  onTestFinished(() => {
    store.close();
    rmSync(dir, { recursive: true });
  });
  return store;
}

test('a reader that was stopped between two batches does not wait for the next', async () => {
  const following = new JournalFeed(openStore()).follow({ after: 0, waitMs: 60_000 }, AbortSignal.abort());
  expect(await Promise.race([following, delay(1000, 'still waiting')])).toMatchObject({ entries: [] });
});

test('what is redacted from an old checkpoint is gone from the files too', () => {
  const store = openStore((text) => (text.includes('hunter2') ? '[redacted]' : text));
  store.checkpoints.set('k3x9fd', { screen: 'hunter2 '.repeat(20_000) });
  redactOldCheckpoints(store);

  for (const file of [store.path, `${store.path}-wal`])
    expect(readFileSync(file).includes('hunter2')).toBe(false);
});

test('a checkpoint is redacted but for what its runtime has encrypted', () => {
  const store = openStore((text) => text.replaceAll('c0ffee', '[redacted]'));
  const record = new SessionRecord(store, 'k3x9fd');
  record.checkpoint = { encrypted: '00c0ffee00', model: 'c0ffee', input: { encrypted: 'a c0ffee' } };

  expect(record.checkpoint).toEqual({
    encrypted: '00c0ffee00',
    model: '[redacted]',
    input: { encrypted: 'a [redacted]' },
  });
});
