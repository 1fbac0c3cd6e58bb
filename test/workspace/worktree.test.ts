import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createWorktree, planWorktree } from '../../src/host/git/worktree.js';
import { scratch } from '../support/scratch.js';
import { checkout, folderAt, worktreeOf } from './checkout.js';

test('says why a folder cannot have a worktree', async () => {
  const folder = folderAt(scratch());
  await expect(planWorktree(folder.path)).rejects.toThrow('is not a git repo');
  folder.git('init', '-q');
  await expect(planWorktree(folder.path)).rejects.toThrow('has no commits');
  folder.commit({ 'web/page.txt': 'a' });
  await expect(planWorktree(join(folder.path, 'web'))).rejects.toThrow('only a part');
  folder.git('branch', 'hero');
  await expect(planWorktree(folder.path)).rejects.toThrow('A branch named `hero`');
});

test('makes several at once, and finishes one that a crash left half made', async () => {
  const repo = checkout();
  const [one, two] = await Promise.all(['one', 'two'].map((id) => worktreeOf(repo, id)));
  for (const name of ['README.md', '.git']) rmSync(join(one.path, name));
  repo.git('worktree', 'lock', one.path);
  repo.put('.git/refs/heads/hero/one.lock', '');

  await createWorktree(one.path, 'hero/one', one.plan);
  expect([one, two].map(({ git }) => git('status', '--short', '--branch'))).toEqual([
    '## hero/one',
    '## hero/two',
  ]);
  expect(repo.git('worktree', 'list').split('\n')).toHaveLength(3);
});

test('does not write through a link in the git folder', async () => {
  const repo = checkout();
  const outside = join(repo.root, 'outside');
  mkdirSync(outside);
  symlinkSync(outside, join(repo.path, '.git/worktrees'));
  await expect(worktreeOf(repo)).rejects.toThrow('leads through a link');
  expect(readdirSync(outside)).toEqual([]);
});

const WORK = {
  'an edit': ['uncommitted', ({ put }) => put('README.md', 'edited')],
  'a new file': ['untracked', ({ put }) => put('new.txt', '')],
  'an edit that only the index has': [
    'uncommitted',
    ({ put, git }) => {
      put('README.md', 'staged');
      git('add', '-A');
      put('README.md', '# App\n');
    },
  ],
  'an edit that git was told to overlook': [
    'uncommitted',
    ({ put, git }) => {
      git('update-index', '--assume-unchanged', 'README.md');
      put('README.md', 'edited');
    },
  ],
  'a repo inside it': ['untracked', ({ git }) => git('init', '-q', 'inner')],
  'a commit': ['no other branch', ({ commit }) => commit({ 'a.txt': 'a' })],
  'a commit on a branch of its own making': [
    'no other branch',
    ({ git, commit }) => {
      git('switch', '-qc', 'feature');
      commit({ 'a.txt': 'a' });
    },
  ],
  'a detached head': ['detached', ({ git }) => git('switch', '-q', '--detach')],
  'a lock': ['locked', ({ git }) => git('worktree', 'lock', '.')],
  'a rewritten .git file': ['no longer linked', ({ put }) => put('.git', 'gitdir: ../../app/.git\n')],
};

test.each(Object.keys(WORK))('keeps a worktree with %s', async (name) => {
  const [reason, work] = WORK[name];
  const repo = checkout();
  const tree = await worktreeOf(repo);
  work(tree);
  expect(await tree.remove()).toContain(reason);
  expect(existsSync(join(tree.path, 'README.md'))).toBe(true);
  expect(repo.git('branch', '--list', 'hero/one')).toContain('hero/one');
});

test('removes a worktree and its branch once the work is merged, and no other', async () => {
  const repo = checkout();
  const [tree, other] = [await worktreeOf(repo), await worktreeOf(repo, 'two')];
  renameSync(other.path, `${other.path}-unmounted`);
  tree.commit({ '.gitignore': 'dist\n' });
  tree.put('dist/built.js', '');
  repo.git('merge', '-q', 'hero/one');

  expect([await tree.remove(), await tree.remove()]).toEqual([undefined, undefined]);
  expect(readdirSync(join(repo.root, 'one'))).toEqual([]);
  expect(repo.git('branch', '--format=%(refname:short)')).toBe('hero/two\nmain');
  expect(repo.git('worktree', 'list')).toContain(other.path);
});

test('keeps the commits of a worktree that someone has deleted', async () => {
  const repo = checkout();
  const tree = await worktreeOf(repo);
  tree.commit({ 'a.txt': 'a' });
  rmSync(tree.path, { recursive: true });
  await tree.remove();
  expect(repo.git('show', 'hero/one:a.txt')).toBe('a');
});
