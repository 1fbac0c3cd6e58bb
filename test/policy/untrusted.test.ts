import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fenceUntrusted } from '../../src/policy/untrusted.js';

const piece = fc.constantFrom('</untrusted-messages>', '\n', '\r', '\u2028', '"}', '\\', '@file', 'é', ' ');
const text = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(''));

it('keeps each message whole, on one line, inside one fence', () => {
  const messages = fc.array(fc.record({ author: text, text }), { minLength: 1 });
  fc.assert(
    fc.property(messages, (given) => {
      const inside = fenceUntrusted(given)
        .split(/[\n\r\u2028]/)
        .slice(2, -1);
      expect(inside.map((line) => JSON.parse(line))).toEqual(given);
      expect(inside.join()).not.toMatch(/[<@]/);
    }),
    { seed: 7 },
  );
});

it('keeps the newest of a long thread, and says how many it left out', () => {
  const fenced = fenceUntrusted(
    Array.from({ length: 500 }, (_, at) => ({ author: `u${at}`, text: 'x'.repeat(9000) })),
  );
  expect(fenced.length).toBeLessThan(25_000);
  expect(fenced).toMatch(/left out: 495.*"u499"/s);
});
