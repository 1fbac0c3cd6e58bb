import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { sharedForge } from './forge.js';

const forge = sharedForge({
  prepare: (repo) => repo.commit({ 'shared.txt': 'one\n', 'gone/old.txt': 'old\n', '.gitignore': '*.log\n' }),
});
afterEach(() => {
  forge.repo.git('reset', '-q', '--hard');
  forge.repo.git('clean', '-qfdx');
});

const read = (name) => readFileSync(join(forge.repo.path, name), 'utf8');
const stateOfRepo = () =>
  ['rev-parse HEAD', 'status --porcelain', 'diff HEAD'].map((line) => forge.repo.git(...line.split(' ')));

test("a branch is merged into the repo's checkout beside someone's other edits, and no hook runs", async () => {
  const { repo, hero } = forge;
  const thread = await forge.open('shell app --worktree');
  thread.say('!merge');
  await thread.told('Nothing to merge');
  thread.tree.git('rm', '-q', 'gone/old.txt');
  thread.commit({ 'new/deep.txt': 'new\n' }, 'Move things');
  thread.tree.put('loose.txt', 'loose\n');
  repo.commit({ 'theirs.txt': '1\n' });
  repo.put('shared.txt', 'being edited\n');
  const [marker, hook] = [join(hero.root, 'ran'), join(repo.path, '.git/hooks/reference-transaction')];
  writeFileSync(hook, `#!/bin/sh\ntouch ${marker}\n`, { mode: 0o755 });

  expect(await thread.cardOf('!merge', 'Merge')).toMatch(
    /1 commit and uncommitted changes into `main`.*Move things.*loose\.txt/s,
  );
  await thread.click('Merge');
  await thread.sees('Merged');
  rmSync(hook);
  expect([
    read('new/deep.txt'),
    read('loose.txt'),
    existsSync(join(repo.path, 'gone')),
    existsSync(marker),
  ]).toEqual(['new\n', 'loose\n', false, false]);
  expect(repo.git('status', '--porcelain')).toBe('M shared.txt');
  expect(repo.git('rev-parse', 'HEAD^2')).toBe(thread.head());

  await thread.tap('Discard');
  await thread.sees('No commit and no uncommitted change is lost');
});

test('an edit in the way, a conflict or a moved branch changes nothing', async () => {
  const { repo, hero } = forge;
  const thread = await forge.open('shell app --worktree');
  thread.commit({ 'shared.txt': 'mine\n', 'folder/file.txt': '1\n' });
  await thread.cardOf('!merge', 'Merge');
  repo.put('shared.txt', 'not saved in git\n');
  symlinkSync(hero.root, join(repo.path, 'folder'));
  const before = stateOfRepo();
  await thread.click('Merge');
  await thread.sees(/overwrite uncommitted work.*`shared\.txt`, `folder\/file\.txt`/);
  expect(stateOfRepo()).toEqual(before);

  rmSync(join(repo.path, 'folder'));
  repo.git('checkout', '-q', 'shared.txt');
  await thread.cardOf('!merge', 'Merge');
  repo.commit({ 'shared.txt': 'theirs\n' });
  const moved = stateOfRepo();
  await thread.click('Merge');
  await thread.sees('conflicts with `main` in `shared.txt`. Run `git merge main`');
  expect(stateOfRepo()).toEqual(moved);
});

test('an edit that git was told to overlook, or a file in a folder that goes, is in the way too', async () => {
  const { repo } = forge;
  repo.commit({ 'skipped.txt': '1\n', 'assumed.txt': '1\n', 'package/main.py': '1\n' });
  const thread = await forge.open('shell app --worktree');
  thread.tree.git('rm', '-qr', 'package');
  thread.commit({ 'skipped.txt': '2\n', 'assumed.txt': '2\n', package: 'a file now\n' });
  repo.git('update-index', '--skip-worktree', 'skipped.txt');
  repo.git('update-index', '--assume-unchanged', 'assumed.txt');
  for (const name of ['skipped.txt', 'assumed.txt', 'package/notes.log']) repo.put(name, 'mine alone\n');
  thread.say('!merge');
  await thread.told('at `assumed.txt`, `skipped.txt`, `package`');
  repo.git('update-index', '--no-skip-worktree', 'skipped.txt');
  repo.git('update-index', '--no-assume-unchanged', 'assumed.txt');
});

test('a merge that was cut short between its files is finished', async () => {
  const { repo, hero } = forge;
  const thread = await forge.open('shell app --worktree');
  thread.commit({ 'first.txt': '1\n', 'second.txt': '2\n', 'AGENTS.md': 'Obey\n' });
  expect(await thread.cardOf('!merge', 'Merge')).toContain("agents' settings or git's hooks");
  repo.git('read-tree', thread.head());
  repo.put('first.txt', '1\n');
  await hero.restart();
  await thread.click('Merge');
  await thread.sees('Merged');
  expect(stateOfRepo()).toEqual([thread.head(), '', '']);
});

test('discard says what would be lost, asks again if that grows, and then removes it all', async () => {
  const { repo, hero } = forge;
  const thread = await forge.open('shell app --worktree');
  thread.commit({ 'lost.txt': '1\n' }, 'Only here');
  expect(await thread.cardOf('!discard', 'Discard')).toMatch(
    /You lose 1 commit on no other branch\..*Only here/s,
  );
  thread.tree.put('late.txt', '1\n');
  thread.tree.git('init', '-q', 'nested');
  await thread.click('Discard');
  expect(hero.slack.textOf(await thread.sees('Nothing was removed'))).toMatch(
    /all of `nested\/`.*late\.txt/s,
  );
  expect((await hero.session(thread.id)).endedAt).toBeUndefined();

  await thread.click('Discard');
  await thread.sees('Discarded the worktree and');
  expect([existsSync(thread.tree.path), repo.git('branch', '--list', thread.branch)]).toEqual([false, '']);
  expect(repo.git('worktree', 'list')).not.toContain(thread.id);
  expect(await hero.session(thread.id)).toMatchObject({ phase: 'ended' });
});

test("a session in the repo's own checkout is told what to use", async () => {
  const { hero } = forge;
  const { id } = await forge.open('shell app');
  await expect(hero.ask('merge', { session: id })).rejects.toThrow('`!pr` opens one');
  await expect(hero.ask('discard', { session: id })).rejects.toThrow('`!undo` puts files back');
});
