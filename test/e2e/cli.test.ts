import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { spawn } from 'node-pty';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { HERO_BIN, startHero } from '../support/hero.js';
import { until } from '../support/until.js';

let hero;
beforeAll(async () => {
  hero = await startHero({ slack: false, env: { HERO_REPOS: '', HERO_MAX_SESSIONS: '3' } });
});
afterAll(() => hero.close());

async function shell() {
  const { id } = JSON.parse((await hero.cli('start', 'shell', 'playground', '--json')).stdout);
  onTestFinished(() => hero.ask('end', { session: id }));
  return id;
}

test('with no Slack app it runs on the playground, and says how to connect Slack', async () => {
  const id = await shell();
  expect(await hero.cli('send', id, 'echo one; ls; (exit 3)', '--wait')).toEqual({
    code: 3,
    stdout: 'one\nREADME.md\n',
    stderr: '',
  });
  expect(JSON.parse((await hero.cli('sessions', '--json')).stdout)).toMatchObject([
    { id, runtime: 'shell', repo: 'playground', state: 'idle' },
  ]);
  expect((await hero.cli('transcript', id)).stdout).toBe(
    '> echo one; ls; (exit 3)\none\nREADME.md\n[exit 3]\n',
  );
  expect((await hero.cli('transcript', id, '--raw')).stdout).toContain('one\r\n');
  expect(hero.log).toContain('npm run setup');
});

test('--wait prints only what is new of a program that runs on', async () => {
  const id = await shell();
  await hero.cli('send', id, 'while read -p "? " x; do echo "got $x"; done');
  await until('its prompt', async () =>
    (await hero.ask('screen', { session: id }).catch(() => ({}))).block?.endsWith('?'),
  );
  expect((await hero.cli('send', id, 'a', '--wait')).stdout).toContain('got a');
  const { stdout } = await hero.cli('send', id, 'b', '--wait');
  expect(stdout).toContain('got b');
  expect(stdout).not.toContain('got a');
});

test('attach shows the same live terminal', async () => {
  const id = await shell();
  await hero.cli('send', id, 'MARK=shared', '--wait');
  const terminal = spawn(process.execPath, [HERO_BIN, 'attach', id], {
    env: hero.env,
    name: 'xterm-256color',
    cols: 100,
    rows: 30,
  });
  onTestFinished(() => terminal.kill());
  let screen = '';
  terminal.onData((text) => {
    screen += text;
  });
  await until('the earlier command', () => screen.includes('MARK=shared'));
  terminal.write('echo is-$MARK\r');
  await expect
    .poll(async () => (await hero.cli('transcript', id)).stdout)
    .toContain('> echo is-$MARK\nis-shared\n');
});

test('pause holds input, stop keeps the session, and end closes it for good', async () => {
  const id = await shell();
  await hero.reaches(id, 'ready');
  await hero.cli('pause', id);
  const held = hero.cli('send', id, 'echo held', '--wait');
  await expect.poll(() => hero.session(id)).toMatchObject({ state: 'paused', waiting: 1 });
  expect((await hero.cli('inspect', id)).stdout).toContain('It is paused');
  await hero.cli('resume', id);
  expect((await held).stdout).toBe('held\n');

  await hero.cli('stop', id);
  expect((await hero.tmux.survey()).filter(({ sessionId }) => sessionId === id)).toEqual([]);
  expect((await hero.cli('send', id.toUpperCase(), 'echo back', '--wait')).stdout).toBe('back\n');

  await hero.cli('end', id);
  expect(await hero.cli('send', id, 'echo late')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has ended'),
  });
});

test('the audit trail links an input to its dispatch, and filters', async () => {
  const id = await shell();
  await hero.cli('send', id, 'echo linked', '--wait');
  const [queued] = await hero.audit(
    '--session',
    id,
    '--kind',
    'input.queued',
    '--user',
    'local',
    '--since',
    '1h',
  );
  expect(queued).toMatchObject({ actor: { via: 'cli', id: 'local' }, event: { text: 'echo linked' } });
  const kinds = (await hero.audit('--trail', queued.trail)).map(({ kind }) => kind);
  expect(kinds).toEqual(
    expect.arrayContaining(['command', 'input.dispatched', 'input.accepted', 'output', 'turn.ended']),
  );
  expect(await hero.audit('--until', '2020-01-01')).toEqual([]);
  expect(await hero.cli('audit', 'verify')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('intact'),
  });
  expect(await hero.cli('audit', 'verify', '--head', 'f'.repeat(64))).toMatchObject({ code: 1 });
});

test.each([
  [['start', 'emacs', 'playground'], 'There is no runtime `emacs`'],
  [['start', 'shell', '/etc'], 'is not an allowed repo'],
  [['start', 'shell', 'playground', '--profile', 'wide'], 'must be one of read-only'],
  [['status', 'nosuch'], 'There is no session `nosuch`'],
  [['audit', '--since', 'lately'], 'Give a date'],
  [['serve'], 'Hero is already running'],
])('hero %j fails in words', async (args, words) => {
  const { code, stderr } = await hero.cli(...args);
  expect(code).toBe(1);
  expect(stderr).toContain(words);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test('a path counts by where it really leads', async () => {
  const { cwd } = await hero.session(await shell());
  symlinkSync(hero.root, join(cwd, 'out'));
  symlinkSync(cwd, join(hero.root, 'in'));
  await expect(hero.ask('start', { runtime: 'shell', repo: join(cwd, 'out') })).rejects.toThrow(
    'not an allowed repo',
  );
  const { data } = await hero.ask('start', { runtime: 'shell', repo: join(hero.root, 'in') });
  await hero.ask('end', { session: data.id });
  expect(data.cwd).toBe(cwd);
});

test('a burst of starts stops at the limit', async () => {
  const starts = await Promise.allSettled(
    Array.from({ length: 5 }, () => hero.ask('start', { runtime: 'shell' })),
  );
  const started = starts.filter(({ status }) => status === 'fulfilled');
  for (const { value } of started) await hero.ask('end', { session: value.data.id });
  expect(started).toHaveLength(3);
  expect(starts.find(({ reason }) => reason).reason.message).toContain('HERO_MAX_SESSIONS');
});

test('doctor reports on the daemon, and on the machine when the daemon is down', async () => {
  expect(await hero.cli('doctor')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('daemon: running'),
  });
  expect(await hero.kill('SIGTERM')).toBe(0);
  expect((await hero.cli('doctor')).stdout).toMatch(/tmux: tmux[\s\S]*✓ git: \d[\s\S]*It is not running/);
  expect(await hero.cli('sessions')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Hero is not running'),
  });
});
