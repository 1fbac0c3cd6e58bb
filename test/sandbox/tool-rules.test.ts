import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { objectionTo } from '../../src/runtimes/claude/tool-rules.js';
import { scratch } from '../support/scratch.js';

function guard() {
  const root = scratch();
  const [cwd, state, own] = ['repo', 'state', 'state/work/own'].map((name) => join(root, name));
  for (const folder of [cwd, own]) mkdirSync(folder, { recursive: true });
  symlinkSync(state, join(cwd, 'to-state'));
  symlinkSync(join(root, 'not-yet'), join(cwd, 'dangling'));
  const rules = {
    hidden: [state],
    readable: [cwd, own],
    writable: [cwd],
    frozen: [join(cwd, '.claude')],
    domains: ['example.test', '*.docs.test'],
    configDir: join(root, 'claude'),
  };
  const transcript_path = join(root, 'claude/projects/repo/talk.jsonl');
  return (tool_name, tool_input) => objectionTo({ tool_name, tool_input, cwd, transcript_path }, rules);
}

test.each([
  ['Write', { file_path: 'new/folder/file' }],
  ['Write', { file_path: '../claude/plans/plan.md' }],
  ['Read', { file_path: '../state/work/own/photo.png' }],
  ['Read', { file_path: '../state-of-the-art.md' }],
  ['Grep', { pattern: 'x' }],
  ['Glob', { pattern: '**/*.ts' }],
  ['WebFetch', { url: 'https://api.docs.test/page' }],
])('%s may use %j', async (tool, input) => {
  expect(await guard()(tool, input)).toBeUndefined();
});

test.each([
  ['Write', { file_path: '../outside' }],
  ['Write', { file_path: 'dangling' }],
  ['Write', { file_path: 'to-state/../outside' }],
  ['Write', { file_path: '../claude/settings.json' }],
  ['Edit', { file_path: '.Claude/settings.json' }],
  ['NotebookEdit', { notebook_path: '../state/work/own/book.ipynb' }],
  ['Read', { file_path: 'to-state/hero.db' }],
  ['Grep', { pattern: 'x', path: '..' }],
  ['Glob', { pattern: '../state/**' }],
  ['WebFetch', { url: 'https://example.test.other.test/' }],
])('%s may not use %j', async (tool, input) => {
  expect(await guard()(tool, input)).toContain("Hero's sandbox does not let you");
});
