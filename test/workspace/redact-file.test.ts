import { expect, test } from 'vitest';
import { redactFile, redactLongText } from '../../src/host/files/redact-file.js';
import { createRedactor } from '../../src/policy/redaction.js';
import { DUMMY_TOKENS, dummyPrivateKey } from '../support/dummy-secrets.js';
import { repeated } from '../support/hostile-text.js';

const redact = createRedactor();

test.each([
  ['keys', 'utf8', `${dummyPrivateKey()}é\n`],
  ['tokens on one line', 'utf8', `"${DUMMY_TOKENS.anthropic}😀"`],
  ['tokens in UTF-16', 'utf16le', `\ufeff${DUMMY_TOKENS.jwt} 😀😀😀`],
])('a file full of %s is redacted as a whole would be, in bounded pieces', async (_name, encoding, unit) => {
  const text = unit.repeat(1_200_000 / unit.length);
  let longest = 0;
  const result = await redactFile(Buffer.from(text, encoding), (piece) => {
    longest = Math.max(longest, piece.length);
    return redact(piece);
  });
  expect(result.equals(Buffer.from(redact(text), encoding))).toBe(true);
  expect(longest).toBeLessThan(600_000);
});

test('a text that has no place outside a credential is refused', async () => {
  const text = repeated(`${DUMMY_TOKENS.anthropic}\n`, 700_000);
  await expect(redactLongText(text, redact)).rejects.toThrow('one credential after another');
});
