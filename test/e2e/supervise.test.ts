import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawn } from 'node-pty';
import { expect, onTestFinished, test } from 'vitest';
import { withoutDaemon } from '../../src/engine/supervisor/locks.js';
import { managerStandIns } from '../service/stand-ins.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

async function rig(env = {}) {
  const hero = await startHero({ slack: false, start: false, env: { HERO_PROFILE: 'host', ...env } });
  onTestFinished(() => hero.close());
  const managers = managerStandIns(hero.root);
  hero.env.PATH = `${managers.bin}:${hero.env.PATH}`;
  await hero.start();
  return {
    hero,
    managers,
    async shell() {
      const { id } = (await hero.ask('start', { runtime: 'shell', repo: 'app' })).data;
      await hero.reaches(id, 'ready');
      return id;
    },
    async pass() {
      const { code, stdout, stderr } = await hero.cli('supervise', '--json');
      return { code, stderr, ...JSON.parse(stdout) };
    },
    tmux: (...args) => execFileSync('tmux', ['-S', hero.paths.tmuxSocket, ...args], { encoding: 'utf8' }),
  };
}

test('it stops an idle session, but none that runs, is paused or is watched', async () => {
  const { hero, shell, pass } = await rig({ HERO_IDLE_STOP_HOURS: '0.0000001' });
  const [idle, running, paused, watched] = await Promise.all([shell(), shell(), shell(), shell()]);
  await hero.ask('send', { session: running, text: 'sleep 600' });
  await hero.reaches(running, 'running');
  await hero.ask('pause', { session: paused });
  const [program, ...args] = hero.tmux.attachCommand(watched);
  const terminal = spawn(program, args, { name: 'xterm', env: { PATH: process.env.PATH } });
  onTestFinished(() => terminal.kill());
  await until('the terminal to attach', async () =>
    (await hero.tmux.survey()).some(({ attached }) => attached),
  );

  const passes = await Promise.all([pass(), pass()]);
  expect(passes).toMatchObject([
    { code: 0, daemon: 'running' },
    { code: 0, daemon: 'running' },
  ]);
  expect(passes.flatMap(({ stopped }) => stopped)).toEqual([idle]);
  await hero.reaches(idle, 'closed');
  expect((await hero.cli('send', idle, 'echo back$((1+1))', '--wait')).stdout).toContain('back2');
});

test("it removes the panes of a session it does not know, and never a tmux session that is not Hero's", async () => {
  const { hero, shell, pass, tmux } = await rig();
  const live = await shell();
  const spec = { argv: ['sleep', '600'], cwd: hero.root, env: { PATH: process.env.PATH } };
  await hero.tmux.panesOf('zzzzzz', join(hero.paths.sessions, 'zzzzzz')).open('main', spec);
  for (const name of ['mine', 'hero-mine']) tmux('new-session', '-d', '-s', name, 'sleep 600');

  expect(await pass()).toMatchObject({ code: 0, strays: ['zzzzzz'] });
  expect(tmux('list-sessions', '-F', '#S').trim().split('\n').sort()).toEqual(
    [`hero-${live}`, 'hero-mine', 'mine'].sort(),
  );
  expect(await hero.cli('supervise')).toMatchObject({ code: 0, stdout: 'Nothing to do.\n' });
});

test('with the daemon down it works alone, by the stored limits, and leaves live panes be', async () => {
  const limits = {
    HERO_IDLE_STOP_HOURS: '0.0000001',
    HERO_ARCHIVE_AFTER_HOURS: '0',
    HERO_RETENTION_DAYS: '0',
  };
  const { hero, shell, pass, tmux } = await rig(limits);
  const [live, lost, busy, ended] = await Promise.all([shell(), shell(), shell(), shell()]);
  await hero.ask('send', { session: busy, text: 'sleep 600' });
  await hero.reaches(busy, 'running');
  await hero.cli('send', ended, 'echo confidential', '--wait');
  await hero.ask('end', { session: ended });
  await hero.reaches(ended, 'closed');
  await hero.kill();
  for (const id of [lost, busy]) tmux('kill-session', '-t', `=hero-${id}`);
  for (const name of Object.keys(limits)) delete hero.env[name];
  writeFileSync(join(hero.cwd, '.env'), 'HERO_ARCHIVE_AFTER_HOURS=1000\n');
  const panes = await hero.tmux.survey();

  const passes = await Promise.all([pass(), pass()]);
  const all = (name) => passes.flatMap((report) => report[name]).sort();
  for (const { code, daemon, stderr } of passes) {
    expect([code, daemon]).toEqual([1, 'down']);
    expect(stderr).toMatch(/not running.*No service is installed/);
  }
  expect(all('lost')).toEqual([lost, busy].sort());
  expect([all('stopped'), all('archived'), all('purged')]).toEqual([[], [ended], [ended]]);
  expect(await hero.tmux.survey()).toEqual(panes);

  expect(existsSync(join(hero.paths.sessions, ended))).toBe(false);
  const { stdout } = await hero.cli('audit', '--session', ended);
  expect(stdout).not.toContain('confidential');
  expect(stdout).toMatch(/Z .* cli:local +command +send \(text removed\)/);
  expect(await hero.cli('audit', 'verify')).toMatchObject({ code: 0 });

  await hero.start();
  await hero.reaches(busy, 'idle');
  expect([(await hero.session(live)).state, (await hero.session(lost)).state]).toEqual(['ready', 'closed']);
});

test('a daemon that starts during a pass waits for it', async () => {
  const { hero } = await rig();
  await hero.kill();
  let starting: Promise<void> | undefined;
  await withoutDaemon(hero.paths, async () => {
    starting = hero.start();
    await until('the daemon to wait', () => hero.log.includes('Waiting for a supervisor pass'));
  });
  await starting;
  expect(await hero.sessions()).toEqual([]);
});

test('it has the service manager restart a daemon that is hung or down, and no other', async () => {
  const { hero, managers, pass } = await rig();
  const restarts = () => managers.calls().filter((call) => /restart \S+$|kickstart/.test(call)).length;
  expect((await hero.cli('service', 'install')).stdout).toContain('already running outside the service');
  expect(await pass()).toMatchObject({ code: 0, daemon: 'running', restarted: false });
  expect(restarts()).toBe(0);

  hero.process.kill('SIGSTOP');
  expect(await pass()).toMatchObject({ code: 0, daemon: 'hung', restarted: true });
  await hero.kill();
  expect(await pass()).toMatchObject({ code: 0, daemon: 'down', restarted: true });
  expect(restarts()).toBe(2);

  managers.break();
  expect(await pass()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Failed to connect to bus'),
  });
});

test('a restart of the daemon does not count as activity', async () => {
  const { hero, shell } = await rig();
  const id = await shell();
  const { activeAt } = await hero.session(id);
  await hero.restart();
  // This waits for the session to be picked up again.
  await hero.ask('interrupt', { session: id });
  expect(await hero.session(id)).toMatchObject({ state: 'ready', activeAt });
});
