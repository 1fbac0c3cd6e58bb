import { lstatSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { parse } from 'dotenv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { updateEnvFile } from '../../src/config/env-writer.js';
import { site } from './site.js';

test('changes only the named values, and closes the file to other users', async () => {
  const lines = (repos, users) => [
    '# HERO_REPOS=commented',
    'NOTE="first',
    'HERO_REPOS=inside a value"',
    `export HERO_REPOS=${repos}  # mine`,
    '',
    `HERO_ALLOWED_USERS=${users}`,
    'LAST = 1',
  ];
  const file = site({ '.env': lines('"old # one"', '').join('\r\n') }).at('.env');

  await updateEnvFile(file, { HERO_REPOS: 'a=/my $& #1', HERO_ALLOWED_USERS: 'U1', HERO_PROFILE: 'host' });

  expect(readFileSync(file, 'utf8').split('\r\n')).toEqual([
    ...lines("'a=/my $& #1'", 'U1'),
    'HERO_PROFILE=host',
    '',
  ]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('a linked file stays linked', async () => {
  const { at } = site({ real: 'A=1\n' });
  symlinkSync(at('real'), at('.env'));
  await updateEnvFile(at('.env'), { B: '2' });
  expect(lstatSync(at('.env')).isSymbolicLink()).toBe(true);
  expect(readFileSync(at('real'), 'utf8')).toBe('A=1\nB=2\n');
});

test('values with spaces, # and quotes read back, however often they are replaced', async () => {
  const file = site({ '.env': 'BEFORE=1\nHERO_REPOS=\nAFTER="2"\n' }).at('.env');
  const value = fc.string({ unit: fc.constantFrom(...' #\'"$=\\né/') });
  await fc.assert(
    fc.asyncProperty(value, async (HERO_REPOS) => {
      await updateEnvFile(file, { HERO_REPOS });
      expect(parse(readFileSync(file))).toEqual({ BEFORE: '1', HERO_REPOS, AFTER: '2' });
    }),
    { seed: 1, numRuns: 150 },
  );
});

test.each([
  [Buffer.from('\uFEFFA=1', 'utf16le'), 'x', 'UTF-8'],
  [Buffer.from('A=1\n'), '\'#"#`#', 'kinds of quotes'],
])('leaves the file alone when it cannot do the job (%#)', async (content, value, advice) => {
  const file = site({ '.env': content }).at('.env');
  await expect(updateEnvFile(file, { HERO_REPOS: value })).rejects.toThrow(advice);
  expect(readFileSync(file)).toEqual(content);
});
