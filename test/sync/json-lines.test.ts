import { appendFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { jsonLines, MAX_LINE_BYTES } from '../../src/engine/mirrors/mirrors.js';

const folder = mkdtempSync(join(tmpdir(), 'hero-'));
const path = join(folder, 'lines.jsonl');
afterAll(() => rmSync(folder, { recursive: true }));

async function read(offset) {
  const lines = [];
  for await (const line of jsonLines(path, offset)) lines.push(line);
  return lines;
}

it('leaves a line that is cut inside a character until it is finished', async () => {
  const bytes = Buffer.from('1\r\n"日本"\n');
  writeFileSync(path, bytes.subarray(0, 6));
  expect(await read(0)).toEqual([{ value: 1, end: 3 }]);
  appendFileSync(path, bytes.subarray(6));
  expect(await read(3)).toEqual([{ value: '日本', end: bytes.length }]);
});

it('reads a long line, and passes over one that is too long or is not JSON', async () => {
  const long = 'é'.repeat(1_000_000);
  writeFileSync(path, `"${long}"\n"${'x'.repeat(MAX_LINE_BYTES)}"\n{broken\n2\n`);
  const lines = await read(0);
  expect(lines.map(({ value }) => (value === long ? 'long' : value))).toEqual([
    'long',
    undefined,
    undefined,
    2,
  ]);
  expect(lines.at(-1).end).toBe(statSync(path).size);
});
