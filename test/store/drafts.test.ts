import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Drafts } from '../../src/engine/journal/journal.js';
import { createRedactor } from '../../src/policy/redaction.js';
import { DUMMY_TOKENS, dummyPrivateKey, noise } from '../support/dummy-secrets.js';
import { OWN_SECRET, repeated } from '../support/hostile-text.js';

const redact = createRedactor([OWN_SECRET]);

function counted() {
  const work = { characters: 0 };
  const drafts = new Drafts((text, unfinished) => {
    work.characters += text.length;
    return redact(text, unfinished);
  });
  const write = (text) => drafts.set('s', { type: 'message', turnId: 't', messageId: 'm', text });
  return { work, write, read: () => drafts.get('s').text };
}

test('a draft reads as its whole text would be redacted, however it grew', () => {
  const pieces = [
    ...Object.values(DUMMY_TOKENS).map((token) => ` ${token} `),
    ...[OWN_SECRET, `${OWN_SECRET.slice(0, 20)}\n  ${OWN_SECRET.slice(20)}`, dummyPrivateKey()],
    ...[` sk-ant-${noise(20_000)} `, ` Authorization: Bearer ${noise(900)} `, 'some words 😀\n'.repeat(150)],
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { minLength: 40, maxLength: 60 });
  const deltas = fc.array(fc.integer({ min: 1, max: 6000 }), { minLength: 30, maxLength: 30 });
  fc.assert(
    fc.property(texts, deltas, (parts, lengths) => {
      const { write, read } = counted();
      let end = 0;
      for (const length of lengths) {
        end += length;
        const text = parts.join('').slice(0, end);
        write(text);
        expect(read() === redact(text, true)).toBe(true);
      }
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('a draft whose earlier text changes is redacted anew', () => {
  const { write, read } = counted();
  const rest = repeated('words ', 40_000);
  write(`${'x'.repeat(OWN_SECRET.length)} ${rest}`);
  read();
  write(`${OWN_SECRET} ${rest} more`);
  expect(read() === `[redacted] ${rest} more`).toBe(true);
});

test('deltas that nobody reads cost no redaction, and a second read costs none', () => {
  const { work, write, read } = counted();
  for (let length = 1; length <= 1000; length++) write('a'.repeat(length));
  expect([read(), read()]).toEqual(Array(2).fill('a'.repeat(1000)));
  expect(work.characters).toBe(1000);
});

test('a read costs no more as the draft grows', () => {
  const { work, write, read } = counted();
  const text = repeated(`Some words, and ${DUMMY_TOKENS.github} too.\n`, 300_000);
  for (let end = 1000; end <= text.length; end += 1000) {
    work.characters = 0;
    write(text.slice(0, end));
    read();
    expect(work.characters).toBeLessThan(40_000);
  }
});
