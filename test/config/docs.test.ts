import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PERSONAL_TABLE } from '../../src/config/personal.js';
import { REPO_TABLE } from '../../src/config/toml-file.js';
import { VARIABLE_NAMES, VARIABLES } from '../../src/config/variables.js';
import { site } from './site.js';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const page = read('docs/settings.md');
const example = read('.env.example');
const firstGroups = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]).sort();

test('the page and .env.example list exactly the variables that Hero reads', () => {
  expect(firstGroups(page, /^\| `([A-Z_]+)` \|/gm)).toEqual(VARIABLE_NAMES.toSorted());
  expect(firstGroups(example, /^(?:# )?([A-Z_]+)=/gm)).toEqual(VARIABLE_NAMES.toSorted());
});

test('the page lists exactly the keys of hero.toml', () => {
  const keys = [...Object.keys(REPO_TABLE.shape), ...Object.keys(PERSONAL_TABLE.shape)];
  expect(firstGroups(page, /^\| `([a-z_]+)` \|/gm)).toEqual(keys.sort());
});

test('both give the true defaults', () => {
  for (const [name, value] of Object.entries(VARIABLES.parse({}))) {
    if (Array.isArray(value)) continue;
    expect(page).toContain(`| \`${name}\` | \`${value}\` |`);
    expect(example).toContain(`# ${name}=${value}\n`);
  }
});

test('the examples load', async () => {
  const { load } = site({ 'work/.env': example, 'work/hero.toml': /```toml\n(.*?)```/s.exec(page)[1] });
  expect((await load()).repos).toMatchObject([{ name: 'api', worktree: true }]);
});
