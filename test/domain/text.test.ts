import fc from 'fast-check';
import { expect, test } from 'vitest';
import { oneLine, shorten, visible, withoutControls } from '../../src/domain/text.js';

test('whatever a reader could not see in a command is written out', () => {
  expect(visible('a\u2028b\u2060c\ufeffd\u{e0041}\x1b\u202e')).toBe(
    String.raw`a\u{2028}b\u{2060}c\u{feff}d\u{e0041}\u{1b}\u{202e}`,
  );
  expect(visible('é 漢字 🙂\n\tx')).toBe('é 漢字 🙂\n\tx');
});

test('tabs and newlines are the only control characters that are kept', () => {
  expect(withoutControls('a\x1b[201~\r\x9b\0\tb\n')).toBe('a[201~\tb\n');
});

test('one line is the start of the text with its white space collapsed', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', '😀', ' ', '\n', '\u00a0'),
    maxLength: 30,
    size: 'max',
  });
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 20 }), (text, length) => {
      expect(oneLine(text, length)).toBe(shorten(text.replace(/\s+/g, ' ').trim(), length));
    }),
    { seed: 1 },
  );
});
