import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import which from 'which';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';
import { exitOf, fixture, shows, stateOf } from './fixture.js';

const REPORT = `fs.writeFileSync('seen', JSON.stringify({
  env: process.env, args: process.argv.slice(1), cwd: process.cwd(), size: process.stdout.getWindowSize() }))`;

test('a program gets exactly its arguments, folder and environment, and no copy of them stays', async () => {
  const { panes, dir, read, tmux } = fixture({ ...process.env, SLACK_BOT_TOKEN: 'daemon-only' });
  const args = ['a b', "it's", '', ';', '#(true)', '$HOME', 'two\nlines'];
  const env = { KEY: `s3cret '"$(x)\n\\` };
  const pane = await panes.open('main', { argv: [process.execPath, '-e', REPORT, ...args], cwd: dir, env });

  expect(await exitOf(pane)).toBe(0);
  const seen = JSON.parse(read('seen'));
  // macOS and its sh add these to every process.
  if (process.platform === 'darwin')
    for (const name of ['_', 'SHLVL', '__CF_USER_TEXT_ENCODING']) delete seen.env[name];
  expect(seen).toEqual({ env: { ...env, TERM: 'xterm-256color' }, args, cwd: dir, size: [120, 40] });

  const kept = readdirSync(join(dir, 'panes')).map((name) => readFileSync(join(dir, 'panes', name), 'utf8'));
  expect(kept).toEqual(['0\n']);
  expect(await tmux('show-environment', '-g')).not.toMatch(/daemon-only|s3cret/);
});

test('a missing folder is refused, and the running program is left alone', async () => {
  const { panes, spec, sh, dir } = fixture();
  const pane = await sh('cat');
  await expect(panes.open('main', { ...spec('true'), cwd: join(dir, 'gone') })).rejects.toThrow(
    /does not exist/,
  );
  expect(await pane.submit({ token: 'a', pastes: [] })).toBe('sent');
});

test('a missing program exits 127 and says so; a signal gives 128 + n', async () => {
  const { panes, spec, sh } = fixture();
  const missing = await panes.open('main', spec('no-such-program'));
  expect(await exitOf(missing)).toBe(127);
  await shows(missing, 'no-such-program');
  expect(await exitOf(await sh('kill -9 $$'))).toBe(137);
});

test('Ctrl-C and Ctrl-Z reach the program and spare the launcher', async () => {
  const { panes, spec } = fixture();
  const program = `process.on('SIGTSTP', () => console.log('got Z')); console.log('up'); setInterval(() => {}, 1e6)`;
  const pane = await panes.open('main', spec(process.execPath, '-e', program));
  await shows(pane, 'up');
  await pane.press(['C-z']);
  await shows(pane, 'got Z');
  await pane.press(['C-c']);
  expect(await exitOf(pane)).toBe(130);
  expect(await pane.status()).toMatchObject({ dead: false });
});

test('after the exit nothing typed is run or shown, and the launcher goes when tmux does', async () => {
  const { sh, tmux, dir } = fixture();
  const pane = await sh('echo last words');
  await exitOf(pane);
  await pane.press(['touch marker', 'Enter', 'C-c', 'C-d']);
  expect(await pane.screen()).toBe('last words');

  const { pid, dead } = await pane.status();
  expect(dead).toBe(false);
  await tmux('kill-server');
  await until('the launcher to go', async () => (await stateOf(pid)) === 'gone');
  expect(readdirSync(dir)).not.toContain('marker');
});

test('sessions that start at once share one server, and a survey lists only them', async () => {
  const { server, root, spec, tmux } = fixture();
  expect(await server.survey()).toEqual([]);
  const ids = ['a', 'a1', 'a12', 'b', 'c', 'd'];
  await Promise.all(ids.map((id) => server.panesOf(id, join(root, id)).open('main', spec('cat'))));
  await tmux('new-session', '-d', '-s', 'hero-by-hand', 'cat');
  await server.panesOf('a', join(root, 'a')).close();

  const surveyed = await server.survey();
  expect(surveyed.map(({ sessionId }) => sessionId).sort()).toEqual(ids.slice(1));
  expect(surveyed[0]).toMatchObject({ role: 'main', dead: false, piped: true, attached: 0 });
});

test('a survey that cannot ask throws', async () => {
  await expect(fixture({ PATH: '/nonexistent' }).server.survey()).rejects.toMatchObject({
    code: 'missing_program',
  });
});

test("the user's tmux.conf is not read, and Hero's has no errors", async () => {
  const { sh, tmux } = fixture();
  await sh('cat');
  expect(await tmux('display-message', '-p', '#{config_files}')).toMatch(
    /^[^,]*src\/host\/tmux\/tmux\.conf$/,
  );
  expect(await tmux('source-file', resolve('src/host/tmux/tmux.conf'))).toBe('');
});

test('each role has a window, the main one is shown, and opening a role again replaces it', async () => {
  const { sh, server, tmux, pidIn, panes } = fixture();
  await sh('cat', 'before');
  const first = await sh('echo $$ > pid; exec cat');
  await sh('cat', 'after');
  const pid = await pidIn('pid');
  const second = await sh('cat');

  expect(await stateOf(pid)).toBe('gone');
  expect(await first.status()).toBeUndefined();
  expect((await panes.find('main')).id).toBe(second.id);
  expect((await server.survey()).map(({ role, piped }) => `${role} ${piped}`).sort()).toEqual([
    'after false',
    'before false',
    'main true',
  ]);
  expect(await tmux('display-message', '-p', '-t', '=hero-s1:', '#{window_name}')).toBe('main');
});

test('a pane is opened even if the server is killed just before', async () => {
  const bin = scratch();
  const real = await which('tmux');
  const killsOnce = `#!/bin/sh
case $* in *start-server) ;; *) exec '${real}' "$@" ;; esac
'${real}' "$@" && mkdir '${bin}/killed' 2>/dev/null || exit 0
kill -9 "$('${real}' -S "$3" display-message -p '#{pid}')"
`;
  writeFileSync(join(bin, 'tmux'), killsOnce, { mode: 0o755 });
  const { sh, server } = fixture({ ...process.env, PATH: `${bin}:${process.env.PATH}` });

  await shows(await sh('echo up; exec sleep 600'), 'up');
  expect(existsSync(join(bin, 'killed'))).toBe(true);
  expect(await server.survey()).toHaveLength(1);
});
