import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { editPersonal } from '../../src/config/toml-writer.js';

const folder = mkdtempSync(join(tmpdir(), 'personal-'));
afterAll(() => rmSync(folder, { recursive: true }));

const file = join(folder, 'hero.toml');
const edit = (changes, toml = [file]) => editPersonal({ files: { toml }, repos: [{ name: 'api' }] }, changes);
const FILE =
  "\ufeff# mine\r\n[personal]\r\ngrace_secs  = 5 # short\r\ntrigger = 'all'\r\n\r\n[defaults]\r\nmodel='x'";

test('edits change their own keys and no other byte', async () => {
  writeFileSync(file, FILE);
  await Promise.all([edit({ grace_secs: 9 }), edit({ trigger: null, repo: 'api' })]);
  expect(readFileSync(file, 'utf8')).toBe(
    FILE.replace('= 5', '= 9').replace("trigger = 'all'", 'repo = "api"'),
  );
});

test.each([
  [{ grace_secs: 1, poll_interval_secs: 1 }, 'from 5'],
  [{ repo: 'web' }, 'Use one of: api'],
  [{ response_mode: 'direct' }, 'Use one of: observe'],
])('%j is refused, and nothing is written', async (changes, words) => {
  writeFileSync(file, FILE);
  await expect(edit(changes)).rejects.toThrow(words);
  expect(readFileSync(file, 'utf8')).toBe(FILE);
});

test("with no file yet, one is made in Hero's home", async () => {
  const made = await edit({ disclosure: false }, [join(folder, 'work.toml'), join(folder, 'home.toml')]);
  expect(made).toBe(join(folder, 'home.toml'));
  expect(readFileSync(made, 'utf8')).toBe('[personal]\ndisclosure = false\n');
});
