import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { spawn as spawnAtTerminal } from 'node-pty';
import { expect, onTestFinished, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';

const lockfile = (version) =>
  JSON.stringify({
    packages: { '': {}, 'node_modules/a': { version }, 'node_modules/b': { optional: true } },
  });

/** The real bootstrap in a tiny project, where npm and the build only record that they ran. */
function project() {
  const root = scratch();
  const at = (path) => join(root, path);
  const write = (path, content) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content, { mode: 0o755 });
  };
  cpSync(fileURLToPath(new URL('../../scripts', import.meta.url)), at('scripts'), { recursive: true });
  write('package.json', '{"type":"module"}');
  write('package-lock.json', lockfile('1'));
  write('src/main.ts', '');
  write('src/old.sql', '');
  write(
    'scripts/build.js',
    `import fs from 'node:fs';
     fs.appendFileSync('ran', 'build\\n');
     fs.rmSync('dist', { recursive: true, force: true });
     fs.cpSync('src', 'dist', { recursive: true });
     fs.renameSync('dist/main.ts', 'dist/main.js');`,
  );
  write(
    'path/npm',
    `#!/bin/sh
     echo "npm $1" >> ran
     /bin/mkdir -p node_modules/a
     # Leaves out the optional package, as npm does with another platform's.
     /usr/bin/awk '{ sub("node_modules/b", "other"); print }' package-lock.json > node_modules/.package-lock.json`,
  );

  function bootstrap(purpose) {
    write('ran', '');
    const { status, stderr } = spawnSync(process.execPath, ['scripts/bootstrap.js', purpose], {
      cwd: root,
      env: { PATH: at('path') },
      encoding: 'utf8',
    });
    return { status, stderr, ran: readFileSync(at('ran'), 'utf8').split('\n').filter(Boolean) };
  }
  return { at, write, bootstrap };
}

test('installs and builds once, and again only what has gone stale', () => {
  const { at, write, bootstrap } = project();
  expect(bootstrap('prepare')).toMatchObject({ status: 0, ran: ['npm ci', 'build'] });
  expect(bootstrap('prepare')).toEqual({ status: 0, ran: [], stderr: '' });

  write('package-lock.json', lockfile('2'));
  expect(bootstrap('prepare').ran).toEqual(['npm ci']);
  write('src/main.ts', '// edited');
  expect(bootstrap('prepare').ran).toEqual(['build']);
  rmSync(at('src/old.sql'));
  expect(bootstrap('prepare').ran).toEqual(['build']);
});

test('never installs into a linked node_modules', () => {
  const { at, bootstrap } = project();
  symlinkSync(scratch(), at('node_modules'));
  expect(bootstrap('prepare').ran).toEqual(['build']);
});

test('stops when the install fails', () => {
  const { at, write, bootstrap } = project();
  write('path/npm', '#!/bin/sh\nexit 1');
  expect(bootstrap('prepare')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('"npm ci" failed'),
  });
  expect(existsSync(at('dist'))).toBe(false);
});

test('installs a missing program unasked only as root, and prints the command while it is missing', () => {
  const { write, bootstrap } = project();
  for (const program of ['git', 'bwrap', 'socat', 'rg']) write(`path/${program}`, '');
  write('path/brew', '#!/bin/sh\necho "$*" >> ran');

  const { status, stderr, ran } = bootstrap('start');
  expect(status).toBe(1);
  expect(stderr).toContain('\n  brew install tmux\n');
  expect(ran).toEqual(process.getuid() === 0 ? ['install tmux'] : []);
});

test.each([
  ['y', true],
  ['n', false],
  ['', false],
])('at a terminal it shows the command and asks, even as root: "%s"', async (answer, installs) => {
  const { at, write } = project();
  for (const program of ['git', 'bwrap', 'socat', 'rg']) write(`path/${program}`, '');
  for (const program of ['apt-get', 'sudo', 'brew']) write(`path/${program}`, '#!/bin/sh\necho "$*" >> ran');
  write('ran', '');

  const options = { cwd: at('.'), env: { PATH: at('path') }, cols: 200 };
  const terminal = spawnAtTerminal(process.execPath, ['scripts/bootstrap.js', 'start'], options);
  let shown = '';
  let exit;
  terminal.onData((text) => {
    shown += text;
  });
  terminal.onExit((event) => {
    exit = event;
  });
  onTestFinished(() => void (exit ?? terminal.kill()));

  await until(
    () => `the question in: ${shown}`,
    () => shown.includes('[y/N]'),
  );
  expect(shown).toMatch(/(apt-get|brew) install .*tmux/);
  expect(readFileSync(at('ran'), 'utf8')).toBe('');
  terminal.write(`${answer}\r`);
  await until('the bootstrap to end', () => exit);
  expect(/install .*tmux/.test(readFileSync(at('ran'), 'utf8'))).toBe(installs);
});

test('on Node 20 alone, the first thing that an install says is that SQLite takes minutes', () => {
  const { write, bootstrap } = project();
  for (const program of ['tmux', 'git', 'bwrap', 'socat', 'rg']) write(`path/${program}`, '');
  const firstLine = () => bootstrap('start').stderr.split('\n')[0];
  expect(firstLine()).toMatch(
    process.version.startsWith('v20.') ? /several minutes.*Node 22 and 24/ : /Installing npm/,
  );

  write('node_modules/better-sqlite3-node20/build/Release/better_sqlite3.node', '');
  write('package-lock.json', lockfile('2'));
  expect(firstLine()).toContain('Installing npm');
});

test('a prerelease is pinned exactly, since a range would take any later one', () => {
  const { dependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(Object.values(dependencies).filter((range) => /^[\^~].*-/.test(range))).toEqual([]);
});
