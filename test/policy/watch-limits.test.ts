import { expect, test } from 'vitest';
import { limitReached, recentStarts } from '../../src/policy/watch-limits.js';

const MINUTE = 60_000;

/** The minutes at which a watch starts something, when a message matches at each of these. */
function startedAt(minutes) {
  let starts = [];
  return minutes.filter((minute) => {
    const at = minute * MINUTE;
    if (limitReached(starts, at)) return false;
    starts = [...recentStarts(starts, at), { at }];
    return true;
  });
}

const every = (step, length) => Array.from({ length }, (_, n) => n * step);

test('a storm starts three in ten minutes', () => {
  expect(startedAt(every(1, 15))).toEqual([0, 1, 2, 10, 11, 12]);
});

test('a slow exchange ends after twenty, until a day has passed', () => {
  expect(startedAt(every(30, 50))).toEqual([...every(30, 20), 1440, 1470]);
  const starts = every(30 * MINUTE, 20).map((at) => ({ at }));
  expect(limitReached(starts, 1000 * MINUTE)).toBe('20 a day');
});

test('a clock that is set back neither frees starts nor stops them for long', () => {
  expect(startedAt([100, 100, 100, 95, -5000])).toEqual([100, 100, 100, -5000]);
});
