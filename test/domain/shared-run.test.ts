import { expect, test } from 'vitest';
import { SharedRun } from '../../src/domain/async.js';
import { until } from '../support/until.js';

test('callers during a run share the next one, and hear only how that went', async () => {
  const runs = [];
  const read = new SharedRun(() => new Promise((resolve, reject) => runs.push({ resolve, reject })));
  const first = read.request();
  await until('the first run', () => runs.length === 1);
  const later = [read.request(), read.request()];

  runs[0].reject(new Error('disk'));
  await expect(first).rejects.toThrow('disk');
  await until('the second run', () => runs.length === 2);
  runs[1].resolve();
  await Promise.all([...later, read.idle()]);
  expect(runs).toHaveLength(2);
});
