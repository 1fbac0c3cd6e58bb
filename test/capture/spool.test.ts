import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { readSpool, SpoolFollower } from '../../src/host/capture/spool.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';

function ring(segments) {
  const dir = scratch();
  for (const [offset, bytes] of Object.entries(segments)) writeFileSync(join(dir, offset), bytes);
  return dir;
}

function follow(dir, offset) {
  const seen = { text: '', gaps: [], offset };
  const consumer = {
    read: (more) => (seen.text += more),
    skipped: (bytes) => seen.gaps.push(bytes),
    isUrgent: () => false,
    settle: () => false,
    store: (stored) => (seen.offset = stored),
  };
  const follower = new SpoolFollower(dir, offset, consumer, pino({ level: 'silent' }));
  onTestFinished(() => follower.stop());
  return { follower, seen };
}

test('the ring is read in the order of its offsets', async () => {
  expect(await text(readSpool(ring({ 8: 'ab', 10: 'cd', 12: '' })))).toBe('abcd');
  expect(await text(readSpool(join(scratch(), 'none')))).toBe('');
});

test('bytes that the ring has dropped are counted exactly', async () => {
  const { follower, seen } = follow(ring({ 100: 'ab', 102: 'cd' }), 7);
  await follower.catchUp();
  expect(seen).toMatchObject({ text: 'abcd', gaps: [93] });
});

test('a dropped backlog goes on from the start of a line near its end', async () => {
  const lines = '123456789\n'.repeat(300_000);
  const { follower, seen } = follow(ring({ 0: lines }), 0);
  await follower.dropBacklog();
  await follower.catchUp();

  expect(seen.text.slice(0, 10)).toBe('123456789\n');
  expect(seen.gaps).toEqual([lines.length - seen.text.length]);
});

test('a write wakes the follower, which stores only whole characters', async () => {
  const dash = Buffer.from('—');
  const dir = ring({ 0: 'a' });
  const { follower, seen } = follow(dir, 0);
  follower.watch();
  await follower.catchUp();

  appendFileSync(join(dir, '0'), Buffer.concat([Buffer.from('b'), dash.subarray(0, 2)]));
  await until('a store', () => seen.offset >= 2);
  expect(seen).toMatchObject({ text: 'ab', offset: 2 });

  writeFileSync(join(dir, '4'), dash.subarray(2));
  await until('the rest', () => seen.offset === 5);
  expect(seen.text).toBe('ab—');
});
