import fc from 'fast-check';
import { expect, test } from 'vitest';
import { straighten } from '../../src/domain/text.js';

test.each([
  ['git commit —amend -m “fix”', 'git commit --amend -m "fix"'],
  ['git checkout — a.txt', 'git checkout -- a.txt'],
  ['echo ‘it’\u00a0works', "echo 'it' works"],
  ['go test ./…', 'go test ./...'],
  ['echo “a — b…”', 'echo "a — b…"'],
  ['cat 2020–2021.txt', 'cat 2020–2021.txt'],
])('%s becomes %s', (typed, meant) => {
  expect(straighten(typed)).toBe(meant);
});

test('ASCII is never changed', () => {
  fc.assert(
    fc.property(fc.string(), (text) => straighten(text) === text),
    { seed: 1 },
  );
});
