import { expect, test } from 'vitest';
import { Budgets } from '../../../src/front-ends/slack/api.js';

test('no minute holds more edits than Slack allows', () => {
  let now = 0;
  const budgets = new Budgets(1, () => now);
  let calls = 0;
  for (; now < 60_000; now += budgets.wait('chat.update')) {
    budgets.spend('chat.update');
    calls += 1;
  }
  expect(calls).toBeGreaterThan(45);
  expect(calls).toBeLessThanOrEqual(50);
});

test('a Retry-After holds up posts to that channel only', () => {
  const budgets = new Budgets(1, () => 0);
  budgets.block('chat.postMessage', 'C1', 30_000);
  expect(['C1', 'C2'].map((channel) => budgets.wait('chat.postMessage', channel))).toEqual([30_000, 0]);
});
