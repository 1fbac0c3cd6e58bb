import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { assertMove, TRANSITIONS } from '../../src/domain/session.js';
import { safeKey } from '../../src/domain/terminal.js';

const model = readFileSync(new URL('../../STATE_MODEL.md', import.meta.url), 'utf8');
const states = Object.keys(TRANSITIONS);
const drawn = [...model.matchAll(/^ {2}(\w+ --> \w+)$/gm)].map((match) => match[1]);

test('STATE_MODEL.md explains all eleven states', () => {
  expect(states).toHaveLength(11);
  const afterDrawing = model.split('```mermaid')[1];
  expect([...afterDrawing.matchAll(/^\| `([a-z]+)` +\|/gm)].map((match) => match[1])).toEqual(states);
});

test('exactly the moves that STATE_MODEL.md draws are allowed', () => {
  for (const from of states) {
    for (const to of states) {
      const move = expect(() => assertMove(from, to), `${from} to ${to}`);
      if (drawn.includes(`${from} --> ${to}`)) move.not.toThrow();
      else move.toThrow(`A session that is ${from} cannot become ${to}.`);
    }
  }
});

test.each([
  ['enter', 'Enter'],
  ['ESC', 'Escape'],
  ['Ctrl+C', 'C-c'],
  ['^d', 'C-d'],
  ['Y', 'y'],
  ['C-b', undefined],
  [';', undefined],
])('the key typed as %s is %s', (typed, key) => {
  expect(safeKey(typed)).toBe(key);
});
