import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startHero } from '../support/hero.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';
import { startUserManager, writableControlGroup } from './user-manager.js';

const PROXY = 'http://me:tangerine@127.0.0.1:9';

/** Hero, installed as a service of a real systemd, with a space in its home. */
async function installed(skip) {
  // .ci/run sets the variable, so that there a missing group fails the test.
  skip(
    !writableControlGroup() && !process.env.HERO_TEST_SYSTEMD,
    'It needs Linux, and a cgroup that this user can write in.',
  );
  const dir = scratch();
  const hero = await startHero({ start: false, slack: false, home: join(dir, 'Application Support') });
  onTestFinished(() => hero.close());
  const manager = await startUserManager(dir, hero.env);
  onTestFinished(() => manager.close());

  writeFileSync(join(hero.cwd, '.env'), `HERO_REPOS=app=${hero.repo}\nHERO_DASHBOARD_PORT=0\n`);
  Object.assign(hero.env, manager.env, { https_proxy: PROXY });
  const { code, stderr } = await hero.cli('service', 'install');
  expect(code, stderr).toBe(0);
  const status = async () => JSON.parse((await hero.cli('service', 'status', '--json')).stdout);
  const [file] = (await status()).files;
  const unit = basename(file);

  const daemonPid = async () => Number(await manager.systemctl('show', '--value', '-p', 'MainPID', unit));
  const answers = () => until('the daemon to answer', () => hero.ask('sessions').catch(() => undefined));
  await answers();

  async function shell(...flags) {
    const started = await hero.cli('start', 'shell', 'app', ...flags);
    expect(started.code, started.stderr).toBe(0);
    const { id } = (await hero.sessions()).at(-1);
    await hero.reaches(id, 'ready', 'idle');
    return id;
  }
  return { hero, manager, file, unit, status, daemonPid, answers, shell };
}

/** The process of `sleep 60` in a pane, if it runs. */
function sleepUnder(panePid) {
  const all = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => /^\s*(\d+)\s+(\d+) (.*)$/.exec(line) ?? []);
  const family = [`${panePid}`];
  for (const member of family)
    family.push(...all.filter(([, , parent]) => parent === member).map(([, pid]) => pid));
  return all.find(([, pid, , args]) => family.includes(pid) && args === 'sleep 60')?.[1];
}

test("a restart of the unit during `sleep 60` leaves the pane's process alone", async ({ skip }) => {
  const { hero, manager, file, unit, status, daemonPid, answers, shell } = await installed(skip);
  expect(await status()).toMatchObject({ installed: true, active: true, scheduled: true, answers: true });
  const id = await shell();
  await hero.cli('send', id, 'sleep 60');
  const [pane] = await hero.tmux.survey();
  const sleep = await until('sleep to run', () => sleepUnder(pane.pid));
  expect(readFileSync(`/proc/${sleep}/cgroup`, 'utf8')).toContain(unit);

  const before = await daemonPid();
  await manager.systemctl('restart', unit);
  await answers();
  expect(await daemonPid()).not.toBe(before);
  await hero.reaches(id, 'running');
  expect(await hero.tmux.survey()).toMatchObject([{ pid: pane.pid, dead: false }]);
  expect(sleepUnder(pane.pid)).toBe(sleep);

  // With systemd's default the same restart ends it, so it was the unit's setting that spared it.
  mkdirSync(`${file}.d`);
  writeFileSync(`${file}.d/default.conf`, '[Service]\nKillMode=control-group\nTimeoutStopSec=1\n');
  await manager.systemctl('daemon-reload');
  await manager.systemctl('restart', unit);
  expect(sleepUnder(pane.pid)).toBeUndefined();
});

test('the daemon has the proxy, the pass revives it, and sessions outlive an uninstall', async ({ skip }) => {
  const { hero, manager, unit, status, answers, shell } = await installed(skip);
  const id = await shell('--profile', 'host');
  await hero.cli('send', '--wait', id, 'printf %s "$https_proxy" >seen');
  expect(readFileSync(join(hero.repo, 'seen'), 'utf8')).toBe(PROXY);
  expect(await manager.systemctl('show', unit)).not.toContain('tangerine');
  const [pane] = await hero.tmux.survey();

  await manager.systemctl('stop', unit);
  await manager.systemctl('start', unit.replace('.service', '-supervise.service'));
  await answers();

  expect(await hero.cli('service', 'uninstall')).toMatchObject({ code: 0 });
  expect(await status()).toMatchObject({ installed: false, answers: false });
  expect(await hero.tmux.survey()).toMatchObject([{ pid: pane.pid, dead: false }]);
});
