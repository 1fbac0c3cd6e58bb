import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { cronLine } from '../../src/install/service/cron.js';
import { defineService } from '../../src/install/service/definition.js';
import { systemd } from '../../src/install/service/systemd.js';
import { HERO_BIN } from '../support/hero.js';
import { scratch } from '../support/scratch.js';
import { managerStandIns } from './stand-ins.js';

const ODD = `it's "a" 100%h $HOME \\% \\\\ <é> & \`x\``;

function site() {
  const root = scratch();
  const managers = managerStandIns(root);
  const [cwd, home] = ['work', 'state'].map((name) => join(root, `${name} ${ODD}`));
  mkdirSync(cwd);
  const env = { HOME: join(root, 'user'), HERO_HOME: home, PATH: `${managers.bin}:${process.env.PATH}` };
  const run = (args, more = {}) =>
    spawnSync(process.execPath, [HERO_BIN, 'service', ...args.split(' ')], {
      cwd,
      env: { ...env, ...more },
      encoding: 'utf8',
    });
  const status = (more) => JSON.parse(run('status --json', more).stdout);
  return { root, cwd, home, env, managers, run, status };
}

test('systemd: install, status and uninstall, with no token in a unit and a word on unsaved settings', () => {
  const { cwd, managers, run, status } = site();
  writeFileSync(join(cwd, '.env'), 'SLACK_BOT_TOKEN=xoxb-1-saved\n');
  const unsaved = {
    SLACK_BOT_TOKEN: 'xoxb-1-saved',
    SLACK_APP_TOKEN: 'xapp-1-loose',
    OPENAI_API_KEY: 'sk-loose',
  };
  const installed = run('install --manager systemd', unsaved);
  expect(installed.status, installed.stderr).toBe(0);
  expect(installed.stdout).toContain('loginctl enable-linger');
  expect(installed.stderr).toContain('only in this environment: SLACK_APP_TOKEN, OPENAI_API_KEY.');

  const { files, ...state } = status();
  expect(state).toEqual({
    manager: 'systemd',
    installed: true,
    active: true,
    scheduled: true,
    answers: false,
  });
  const texts = files.map((file) => readFileSync(file, 'utf8'));
  expect(texts[0]).toContain('\nKillMode=process\n');
  expect(texts.join() + installed.stdout + installed.stderr).not.toMatch(/xoxb-|xapp-|sk-loose/);
  const [daemon, , timer] = files.map((file) => basename(file));
  expect(managers.calls()).toContain(`systemctl --user enable ${daemon} ${timer}`);

  expect(run('uninstall').status).toBe(0);
  expect(managers.calls()).toContain(`systemctl --user disable --now ${daemon}`);
  expect(files.filter(existsSync)).toEqual([]);
  expect(run('uninstall')).toMatchObject({ status: 0, stdout: expect.stringContaining('No ') });
});

if (process.platform === 'linux') {
  test.each(['plain node', `node ${ODD}`])('systemd reads awkward paths as they were meant: %s', (name) => {
    const { root, cwd, home, env } = site();
    const node = join(root, name);
    symlinkSync(process.execPath, node);
    const definition = { ...defineService(home, cwd, env), command: [node, join(cwd, 'hero.js')] };
    const units = systemd(home, env)
      .files(definition)
      .map(({ path, text }) => {
        writeFileSync(join(root, basename(path)), text);
        return join(root, basename(path));
      });
    const verify = (more) =>
      spawnSync('systemd-analyze', ['--user', 'verify', ...units], {
        env: { ...env, XDG_RUNTIME_DIR: root, ...more },
        encoding: 'utf8',
      });

    const { status, stderr } = verify();
    expect(status, stderr).toBe(0);
    expect(stderr).not.toContain('hero-');
    // At this level it prints each unit as it understood it.
    const understood = verify({ SYSTEMD_LOG_LEVEL: 'debug' }).stdout;
    expect(understood).toContain(`WorkingDirectory: ${cwd}\n`);
    expect(understood).toContain(`Environment: HERO_HOME=${home}\n`);
    // It halves each `$$` only when it runs the command.
    const line = /Command Line: (.* serve)/.exec(understood)[1];
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${line}`], { encoding: 'utf8' });
    expect(words.replaceAll('$$', '$').trim().split('\n').slice(-3)).toEqual([
      ...definition.command,
      'serve',
    ]);
  });
}

test('launchd: a real parser reads back the paths of both agents', () => {
  const { cwd, home, managers, run, status } = site();
  expect(run('install --manager launchd').status).toBe(0);
  const { files } = status();
  const toJson = 'import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))';
  const [daemon, pass] = files.map((file) =>
    JSON.parse(execFileSync('python3', ['-c', toJson], { input: readFileSync(file) })),
  );

  const shared = {
    WorkingDirectory: cwd,
    EnvironmentVariables: { HERO_HOME: home },
    AbandonProcessGroup: true,
  };
  expect(daemon).toMatchObject({
    ...shared,
    KeepAlive: true,
    ProgramArguments: [process.execPath, HERO_BIN, 'serve'],
  });
  expect(pass).toMatchObject({
    ...shared,
    StartInterval: 300,
    ProgramArguments: [process.execPath, HERO_BIN, 'supervise'],
  });
  for (const file of files)
    expect(managers.calls()).toContain(`launchctl bootstrap gui/${process.getuid()} ${file}`);

  expect(run('uninstall').status).toBe(0);
  expect(files.filter(existsSync)).toEqual([]);
});

test.each([0, 1])(
  'the cron line runs the pass, and the daemon only if that fails (exit %i)',
  async (code) => {
    const { cwd, home, env } = site();
    mkdirSync(home);
    const script = join(cwd, 'hero.sh');
    writeFileSync(script, `printf '%s\\n' "$1 in $PWD" >>"$HERO_HOME/ran"; exit ${code}`);
    const line = cronLine({ ...defineService(home, cwd, env), command: ['/bin/sh', script] });
    expect(line).not.toMatch(/(?<!\\)%|\\\\/);

    const command = line.replace('*/5 * * * * ', '').replaceAll('\\%', '%');
    execFileSync('sh', ['-n', '-c', command]);
    execFileSync('sh', ['-c', `${command} wait`], { env: {} });
    const verbs = code ? ['supervise', 'serve'] : ['supervise'];
    expect(readFileSync(join(home, 'ran'), 'utf8')).toBe(verbs.map((verb) => `${verb} in ${cwd}\n`).join(''));
  },
);

test('printing installs nothing', () => {
  const { env, managers, run } = site();
  expect(run('install --print --manager systemd').stdout).toContain('[Timer]');
  expect(run('install --print --manager launchd').stdout).toContain('<plist');
  expect(run('install --manager cron').stdout).toMatch(/^\*\/5 \* \* \* \* cd .*\n$/);
  expect(managers.calls()).toEqual([]);
  expect(existsSync(env.HOME)).toBe(false);
});

test('two homes have two services', () => {
  const { root, run, status } = site();
  const other = { HERO_HOME: join(root, 'other') };
  run('install');
  expect(status(other).installed).toBe(false);
  run('install', other);
  run('uninstall');
  expect([status().installed, status(other).installed]).toEqual([false, true]);
});

test('a manager that cannot be reached gives its reason, and leaves no file behind', () => {
  const { env, managers, run } = site();
  managers.break();
  const { status, stderr } = run('install --manager systemd');
  expect(status).toBe(1);
  expect(stderr).toMatch(/Failed to connect to bus.*--manager cron/);
  expect(readdirSync(join(env.HOME, '.config/systemd/user'))).toEqual([]);
});

test('a path with a line break is refused', () => {
  expect(() => defineService('/state', '/work\nExecStart=x', {})).toThrow(/control character/);
});
