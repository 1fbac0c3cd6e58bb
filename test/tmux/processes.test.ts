import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withoutWrites } from '../runtimes/full-disk.js';
import { until } from '../support/until.js';
import { exitOf, fixture, shows, stateOf } from './fixture.js';

const becomes = (pid, state) => until(`${pid} to be ${state}`, async () => (await stateOf(pid)) === state);
const job = (name) => `sh -c 'echo $$ > ${name}; exec sleep 600'`;

async function interactiveShell() {
  const all = fixture();
  const pane = await all.panes.open('main', all.spec('env', 'PS1=ready>', 'bash', '--norc', '-i'));
  await shows(pane, 'ready>');
  let count = 0;
  return { ...all, pane, type: (line) => pane.submit({ token: `t${count++}`, pastes: [line] }) };
}

test('suspends and resumes a job without its shell noticing', async () => {
  const { panes, pane, type, pidIn } = await interactiveShell();
  await type(`sh -c 'echo $$ > pid; read x; echo "got $x"'`);
  const pid = await pidIn('pid');

  await panes.suspend();
  await panes.suspend();
  expect(await stateOf(pid)).toBe('T');
  await panes.resume();
  await panes.resume();
  // Whether the shell notices is a race.
  for (let round = 0; round < 15; round++) {
    await panes.suspend();
    await panes.resume();
  }

  await type('this');
  await shows(pane, 'got this');
  expect(await pane.screen()).not.toContain('Stopped');
});

test('a job that the user had stopped stays stopped after a resume', async () => {
  const { panes, pane, type, pidIn } = await interactiveShell();
  await type(job('pid'));
  const pid = await pidIn('pid');
  await pane.press(['C-z']);
  await shows(pane, 'Stopped');
  await panes.suspend();
  await panes.resume();
  expect(await stateOf(pid)).toBe('T');
});

test('closing ends nohup children, orphans and what ignores signals, even while suspended', async () => {
  const { panes, server, type, pidIn } = await interactiveShell();
  await type(`nohup ${job('a')} & (nohup ${job('b')} &); (trap '' TERM HUP; ${job('c')}) &`);
  const pids = await Promise.all(['a', 'b', 'c'].map(pidIn));
  await panes.suspend();
  expect(await Promise.all(pids.map(stateOf))).toEqual(['T', 'T', 'T']);

  await panes.close();
  await panes.close();
  for (const pid of pids) await becomes(pid, 'gone');
  expect(await server.survey()).toEqual([]);
});

test('closing lets a program finish, keeps its last words, and spares other sessions', async () => {
  const { panes, server, root, spec, spool, pidIn } = fixture();
  await server.panesOf('s2', root).open('main', spec('sh', '-c', 'echo $$ > other; exec sleep 600'));
  const program = `process.on('SIGTERM', () => setTimeout(() => { console.log('saved'); process.exit() }, 200));
    console.log('up'); setInterval(() => {}, 1e6)`;
  await shows(await panes.open('main', spec(process.execPath, '-e', program)), 'up');
  await panes.close();
  expect(spool()).toContain('saved');
  expect(await stateOf(await pidIn('other'))).toMatch(/[SR]/);
});

test('the launcher records the exit and stays when a shell is killed while it holds the terminal', async () => {
  const { pane, type, spool } = await interactiveShell();
  await type('echo "last"words; kill -9 $$');
  expect(await exitOf(pane)).toBe(137);
  expect(spool()).toContain('lastwords');
  await pane.press(['C-c', 'C-d']);
  expect(await pane.status()).toMatchObject({ dead: false });
});

test('a pane can be looked at, typed in and closed while no file can be written', async () => {
  const { sh, panes } = fixture();
  const before = Date.now();
  const pane = await sh('read line; echo "got $line"; exec sleep 600');

  await withoutWrites(async () => {
    await pane.press(['a;b', 'Enter']);
    await shows(pane, 'got a;b');
    expect((await pane.status()).openedAt).toBeGreaterThanOrEqual(before);
    await panes.close();
  });
  expect(await panes.survey()).toEqual([]);
});

test.each(['pane', 'server'])('suspended processes are ended after their %s was killed', async (what) => {
  const { sh, panes, pidIn, tmux } = fixture();
  // A sandbox is in a process session of its own too, where no hangup reaches it.
  await sh(`setsid ${job('inner')} & wait`);
  const inner = await pidIn('inner');
  await panes.suspend();
  process.kill(
    Number(await tmux('display-message', '-p', what === 'pane' ? '#{pane_pid}' : '#{pid}')),
    'SIGKILL',
  );
  await until('the loss to show', async () => (await panes.survey()).every(({ dead }) => dead));
  expect(await stateOf(inner)).toBe('T');

  await panes.close();
  expect(await stateOf(inner)).toBe('gone');
});

test('a process that has taken the pid of a suspended one is left alone', async () => {
  const { sh, panes, pidIn, dir, read } = fixture();
  await sh(job('inner'));
  const inner = await pidIn('inner');
  await panes.suspend();
  const other = fixture();
  await other.sh(job('other'));
  const stranger = await other.pidIn('other');
  const list = read('panes/suspended-processes').replace(new RegExp(`^${inner} `, 'm'), `${stranger} `);
  expect(list).toContain(`${stranger} `);
  writeFileSync(join(dir, 'panes', 'suspended-processes'), list);

  await panes.close();
  expect(await stateOf(stranger)).not.toBe('gone');
});
