import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addAllowedDomains } from '../../src/config/toml-writer.js';
import { scratch } from '../support/scratch.js';

const KEY = '[repos."My.app"]\nallowed_domains = ';

test.each([
  ['', '[repos."my.app"]\nallowed_domains = [ "new.test" ]\n'],
  ['\ufeff[repos."My.app"] # mine\n', '\ufeff[repos."My.app"] # mine\nallowed_domains = [ "new.test" ]\n'],
  [`${KEY}[]`, `${KEY}["new.test"]`],
  [`${KEY}['a.test',] # why`, `${KEY}['a.test', "new.test",] # why`],
  [`${KEY}[\n  "a.test" # why\n]`, `${KEY}[\n  "a.test", # why\n  "new.test"\n]`],
  [`${KEY}[\n\t"a.test",\n]`, `${KEY}[\n\t"a.test",\n\t"new.test",\n]`],
  [`${KEY}["NEW.test"]`, `${KEY}["NEW.test"]`],
])('a domain is added to %j, which keeps its layout', async (before, after) => {
  const file = join(scratch(), 'hero.toml');
  writeFileSync(file, before);
  await addAllowedDomains({ toml: [file] }, ['new.test'], 'my.app');
  expect(readFileSync(file, 'utf8')).toBe(after);
});
