import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstWord, parseWords } from '../../src/api/verbs.js';
import { send } from '../../src/engine/commands/send.js';
import { start } from '../../src/engine/commands/start.js';

test.each([
  ['claude api', {}],
  ['  claude \t api\r\n', {}],
  ['“claude” `api`', {}],
  ['claude api —model opus', { model: 'opus' }],
  ['--MODEL=opus claude api', { model: 'opus' }],
  [
    'claude api --profile host fix “it” --now\n  please',
    { profile: 'host', prompt: 'fix “it” --now\n  please' },
  ],
])('start %j', (line, rest) => {
  expect(parseWords(line, start)).toEqual({ runtime: 'claude', repo: 'api', ...rest });
});

test('an unknown flag or a word too many is named', () => {
  expect(() => parseWords('claude api --modle opus', start)).toThrow('no flag `--modle`');
  expect(() => parseWords('one two', { words: ['[name]'] })).toThrow('`two` is one word too many');
});

test('the text of send arrives unchanged', () => {
  const text = fc.string({ unit: 'binary', minLength: 1 }).filter((value) => /^\S/.test(value));
  fc.assert(
    fc.property(fc.oneof(text, fc.constantFrom('--flag “x”', '!stop', 'a\n\n  b ')), (value) => {
      expect(parseWords(firstWord(`send ${value}`)[1], send)).toEqual({ text: value });
    }),
    { seed: 1 },
  );
});
