import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  linkSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { checkout, folderAt, follow } from './checkout.js';

test('tells commits, edits, new, moved and removed files, in a patch that applies', async () => {
  const repo = checkout();
  repo.commit({
    'old.txt': 'one\ntwo\nthree\n',
    'gone.txt': 'bye\n',
    'run.sh': 'true\n',
    '.gitignore': '*.log\n',
  });
  repo.git('clone', '-q', '.', '../copy');
  const changed = await follow(repo.path);
  expect((await changed()).patch).toBe('');

  repo.commit({ 'committed.txt': 'done\n' });
  repo.put('README.md', '# Bpp\n');
  repo.put('new folder/-é "x".txt', 'new\n');
  repo.put('noise.log', 'ignored\n');
  repo.put('.git/info/exclude', 'mine\n');
  repo.put('mine', 'ignored\n');
  renameSync(join(repo.path, 'old.txt'), join(repo.path, 'moved.txt'));
  rmSync(join(repo.path, 'gone.txt'));
  chmodSync(join(repo.path, 'run.sh'), 0o755);

  const { changes, paths, patch } = await changed();
  expect(paths).toEqual([
    'README.md',
    'committed.txt',
    'gone.txt',
    'moved.txt',
    'new folder/-é "x".txt',
    'run.sh',
  ]);
  expect(changes[3]).toEqual({ from: 'old.txt', path: 'moved.txt', lines: { added: 0, removed: 0 } });

  const copy = folderAt(join(repo.root, 'copy'));
  writeFileSync(join(repo.root, 'patch'), patch);
  copy.git('apply', '--index', '../patch');
  repo.git('add', '-A');
  expect(copy.git('write-tree')).toBe(repo.git('write-tree'));
});

test("leaves out earlier edits and what was undone, and writes nothing in the user's git folder", async () => {
  const repo = checkout();
  repo.put('staged.txt', 'mine\n');
  repo.git('add', 'staged.txt');
  repo.put('README.md', 'mine\n');
  const gitFolder = () => [
    readFileSync(join(repo.path, '.git/index')),
    readdirSync(join(repo.path, '.git'), { recursive: true }),
  ];
  const before = gitFolder();

  const changed = await follow(repo.path);
  repo.put('draft.txt', 'draft\n');
  expect((await changed()).paths).toEqual(['draft.txt']);
  rmSync(join(repo.path, 'draft.txt'));
  expect((await changed()).paths).toEqual([]);
  expect(gitFolder()).toEqual(before);
});

test('works without commits, with a split index, and in one folder of a repo', async () => {
  const fresh = folderAt(scratch());
  fresh.git('init', '-q');
  const inFresh = await follow(fresh.path);
  fresh.put('first.txt', 'hi\n');
  expect((await inFresh()).paths).toEqual(['first.txt']);

  const repo = checkout();
  repo.commit({ 'web/page.txt': 'a\n' });
  repo.git('update-index', '--split-index');
  const inFolder = await follow(join(repo.path, 'web'));
  repo.put('web/page.txt', 'b\n');
  repo.put('README.md', 'elsewhere\n');
  expect((await inFolder()).paths).toEqual(['page.txt']);
});

test('follows the line endings that the repo asks for', async () => {
  const repo = checkout();
  repo.commit({ '.gitattributes': '*.bat text eol=crlf\n', 'a.bat': 'one\r\ntwo\r\n' });
  const changed = await follow(repo.path);
  repo.put('a.bat', 'one\r\ntwo\r\nthree\r\n');
  expect((await changed()).changes).toEqual([{ path: 'a.bat', lines: { added: 1, removed: 0 } }]);
});

test('only names huge and binary files, and cuts a huge patch', async () => {
  const repo = checkout();
  const changed = await follow(repo.path);
  repo.put('image.png', Buffer.from([137, 0, 1]));
  repo.put('huge', '');
  truncateSync(join(repo.path, 'huge'), 5e9);
  const named = await changed();
  expect(named.changes).toEqual([{ path: 'huge' }, { path: 'image.png' }]);
  expect(named.patch.length).toBeLessThan(500);

  for (const name of 'abcd') repo.put(name, `${name.repeat(99)}\n`.repeat(15_000));
  const { patch, cut, changes } = await changed();
  expect([cut, patch.length <= 5e6, patch.at(-1), changes.length]).toEqual([true, true, '\n', 6]);
});

test('shows nothing from outside the workspace, nor of a private file in it', async () => {
  const repo = checkout();
  repo.commit({ 'docs/notes.txt': 'inside\n', 'file.txt': 'inside\n' });
  const changed = await follow(repo.path, [join(repo.path, '.env')]);
  const outside = folderAt(join(repo.root, 'outside'));
  outside.put('notes.txt', 'TOP SECRET\n');
  repo.put('.env', 'TOP SECRET\n');
  for (const name of ['docs', 'file.txt']) rmSync(join(repo.path, name), { recursive: true });
  symlinkSync(outside.path, join(repo.path, 'docs'));
  symlinkSync(join(outside.path, 'notes.txt'), join(repo.path, 'link'));
  linkSync(join(outside.path, 'notes.txt'), join(repo.path, 'hard'));
  execFileSync('mkfifo', [join(repo.path, 'file.txt')]);

  const { paths, patch } = await changed();
  expect(paths).toEqual(['docs', 'docs/notes.txt', 'file.txt', 'hard', 'link']);
  expect(patch).not.toContain('SECRET');
});

test("overlooks a sandbox's placeholders, and not real files in their places", async () => {
  const repo = checkout();
  const changed = await follow(repo.path);
  for (const name of ['.bashrc', '.claude/agents']) {
    repo.put(name, '');
    chmodSync(join(repo.path, name), 0o444);
  }
  repo.put('.claude/settings.json', '{}');
  expect((await changed()).paths).toEqual(['.claude/settings.json']);
});
