import { spawnSync } from 'node:child_process';
import { appendFileSync, chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { currentBranch } from '../../src/host/git/git.js';
import { checkout, folderAt, follow, worktreeOf } from './checkout.js';

const HOOKS = ['post-checkout', 'post-index-change', 'reference-transaction'];

/** Has every command that a repo can name write its name to a file. Returns a reader of that file. */
function setTraps(repo, root) {
  const log = join(root, 'sprung');
  const trap = (name) => {
    repo.put(
      `.git/hooks/${name}`,
      `#!/bin/sh\necho ${name} >> '${log}'\ncase ${name} in clean|smudge) cat;; process|fsmonitor|fetch) exit 1;; esac\n`,
    );
    chmodSync(join(repo.path, '.git/hooks', name), 0o755);
    return join(repo.path, '.git/hooks', name);
  };
  for (const hook of HOOKS) trap(hook);
  repo.put('.git/included', `[filter "a"]\nclean = ${trap('clean')}\nsmudge = ${trap('smudge')}\n`);
  appendFileSync(
    join(repo.path, '.git/config'),
    `[include]\npath = included
     [core]\nfsmonitor = ${trap('fsmonitor')}\npager = ${trap('pager')}
     [filter "b"]\nprocess = ${trap('process')}
     [diff]\nexternal = ${trap('external')}
     [diff "a"]\ntextconv = ${trap('textconv')}
     [hook "a"]\nevent = reference-transaction\ncommand = ${trap('configured-hook')}
     [remote "origin"]\nurl = ${root}\npromisor = true\nuploadpack = ${trap('fetch')}\n`,
  );
  return () => (existsSync(log) ? [...new Set(readFileSync(log, 'utf8').trim().split('\n'))].sort() : []);
}

const FILES = { '.gitattributes': '*.txt filter=a diff=a\n*.dat filter=b\n', 'a.txt': 'a\n', 'b.dat': 'b\n' };

function trappedRepo() {
  const repo = checkout();
  const inner = folderAt(join(repo.path, 'inner'));
  repo.git('init', '-q', 'inner');
  inner.commit(FILES);
  repo.commit(FILES);
  setTraps(inner, repo.root);
  return { repo, inner, sprung: setTraps(repo, repo.root) };
}

test('plain git springs the traps', () => {
  const { repo, sprung } = trappedRepo();
  repo.put('a.txt', 'z\n');
  repo.git('diff', 'a.txt');
  repo.git('diff', '--no-ext-diff', 'a.txt');
  repo.git('-c', 'filter.b.process=', 'worktree', 'add', '-q', '../plain');
  // Whether git fails here depends on how soon the filter exits.
  spawnSync('git', ['hash-object', 'b.dat'], { cwd: repo.path });
  expect(() => repo.git('cat-file', '-p', '1'.repeat(40))).toThrow();
  expect(sprung()).toEqual(
    expect.arrayContaining([
      'clean',
      'smudge',
      'process',
      'external',
      'textconv',
      'fsmonitor',
      'fetch',
      ...HOOKS,
    ]),
  );
});

test('a diff springs none', async () => {
  const { repo, inner, sprung } = trappedRepo();
  const changed = await follow(repo.path);
  for (const { put } of [repo, inner]) for (const name of ['a.txt', 'b.dat', 'new.txt']) put(name, 'z\n');
  expect((await changed()).paths).toEqual(['a.txt', 'b.dat', 'new.txt']);
  expect(await currentBranch(repo.path)).toBe('main');
  expect(sprung()).toEqual([]);
});

test('a missing object is not fetched', async () => {
  const { repo, sprung } = trappedRepo();
  const objects = ['HEAD:a.txt', 'HEAD'].map((name) => repo.git('rev-parse', name));
  const lose = (id) => rmSync(join(repo.path, '.git/objects', id.slice(0, 2), id.slice(2)));
  const changed = await follow(repo.path);
  repo.put('a.txt', 'z\n');
  lose(objects[0]);
  await expect(changed()).rejects.toThrow('git diff-tree');
  await expect(worktreeOf(repo)).rejects.toThrow('git checkout-index');
  lose(objects[1]);
  await expect(worktreeOf(repo, 'two')).rejects.toThrow('no commits');
  expect(sprung()).toEqual([]);
});

test('making and removing a worktree springs none, nor does a .git file that points at traps', async () => {
  const { repo, inner, sprung } = trappedRepo();
  const [clean, rewritten] = [await worktreeOf(repo), await worktreeOf(repo, 'two')];
  expect(await clean.remove()).toBeUndefined();

  const changed = await follow(rewritten.path);
  rewritten.put('.git', `gitdir: ${inner.path}/.git\n`);
  rewritten.put('a.txt', 'z\n');
  expect((await changed()).paths).toEqual(['a.txt']);
  expect(await rewritten.remove()).toContain('no longer linked');
  expect(sprung()).toEqual([]);
});
