import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { HERO_BIN, startHero } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';

const DISK_MB = 4;

let hero: Awaited<ReturnType<typeof startHero>>;
let fillers: string[];

// The sessions' folders and Claude Code's are small disks, which only the daemon and its children see.
beforeAll(async () => {
  hero = await startHero({ start: false, env: { HERO_HEARTBEAT_SECONDS: '0.3' } });
  const disks = [hero.paths.sessions, join(hero.env.HOME, '.claude')];
  mkdirSync(hero.paths.sessions, { recursive: true });
  const script = `for disk in "$1" "$2"; do mount -t tmpfs -o size=${DISK_MB}m,mode=700 disk "$disk"; done; shift 2; exec "$@"`;
  hero.process = spawn(
    'unshare',
    ['-rm', 'sh', '-ec', script, 'sh', ...disks, process.execPath, HERO_BIN, 'serve'],
    {
      cwd: hero.cwd,
      env: hero.env,
      stdio: 'ignore',
    },
  );
  await until('the daemon to connect', () => hero.slack.connections);
  fillers = disks.map((disk) => `/proc/${hero.process.pid}/root${disk}/filler`);
});
afterEach(() => free());
afterAll(() => hero.close());

function fill() {
  for (const file of fillers)
    expect(() => writeFileSync(file, Buffer.alloc(DISK_MB << 20))).toThrow('ENOSPC');
}

function free() {
  for (const file of fillers) rmSync(file, { force: true });
}

const shows = ({ id }, text) =>
  until(`${text} on the screen`, async () =>
    (await hero.ask('screen', { session: id })).block.includes(text),
  );

it('loses no words and no approval of Claude Code', async () => {
  const thread = await hero.open('claude app');
  const held = gate();
  hero.model.on('work', [
    { stream: ['one\n', 'two\n', 'three\n', 'four'], gate: held },
    { run: 'touch made' },
  ]);
  thread.say('work');
  await held.reached;
  fill();
  held.open();
  await shows(thread, 'four');
  free();

  await thread.click('Allow');
  await thread.sees('Done.');
  await thread.reaches('idle');
  expect(thread.text()).toContain('one\ntwo\nthree\nfour');
  expect(existsSync(join(hero.repo, 'made'))).toBe(true);
});

it('interrupts Claude Code while a hook waits for room', async () => {
  const thread = await hero.open('claude app');
  const held = gate();
  hero.model.on('toil', [
    { stream: ['one\n', 'two\n', 'three\n', 'four'], gate: held },
    { run: 'touch never' },
  ]);
  thread.say('toil');
  await held.reached;
  fill();
  held.open();
  await shows(thread, 'four');
  await hero.ask('interrupt', { session: thread.id });
  await shows(thread, 'Interrupted');
  free();

  await thread.sees('Interrupted');
  thread.say('again');
  await thread.sees('You said: again');
  expect(existsSync(join(hero.repo, 'never'))).toBe(false);
});

it('interrupts a shell whose spool writer has died, and ends the turn when there is room', async () => {
  const thread = await hero.open('shell app');
  thread.say('until [ -e go ]; do sleep 0.05; done; seq 5000; sleep 600');
  await thread.reaches('running');
  fill();
  writeFileSync(join(hero.repo, 'go'), '');
  await until('the writer to die', async () => !(await thread.pane()).piped);
  await hero.ask('interrupt', { session: thread.id });
  await shows(thread, '^C');
  free();

  await thread.sees('Interrupted');
  await thread.sees('Output capture stopped');
  thread.say('echo $((6 * 7))');
  await thread.sees(/^42$/m);
});

it('hears of an exit once there is room', async () => {
  const thread = await hero.open('shell app');
  thread.say('until [ -e leave ]; do sleep 0.05; done; echo $((40 + 2)); exit 3');
  await thread.reaches('running');
  const { pid } = await thread.pane();
  const filesIn = (folder) => readdirSync(`/proc/${pid}/root${hero.paths.sessions}/${thread.id}/${folder}`);
  // Removing these would make room for the exit's file.
  await until('the files of the reply to go', () =>
    [...filesIn('shell'), ...filesIn('panes')].every((name) => !/^reply-|\.tmux$/.test(name)),
  );
  fill();
  writeFileSync(join(hero.repo, 'leave'), '');
  await shows(thread, '42');
  await until('the launcher to fail to record it', () =>
    filesIn('panes').some((name) => name.endsWith('.new')),
  );
  free();
  await thread.sees('exited with code 3');
});
