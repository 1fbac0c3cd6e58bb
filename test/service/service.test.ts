import { execFileSync, spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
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

const PROXIES = {
  HTTPS_PROXY: 'http://me:tangerine"$x`#%40\\n@proxy.test:3128',
  http_proxy: 'http://proxy.test:3128',
  NO_PROXY: 'localhost, .corp.test',
};

test.each(['systemd', 'launchd', 'cron'])(
  '%s keeps the proxy and the extra CA, and shows no password',
  (manager) => {
    const { cwd, home, run, status } = site();
    const more = { ...PROXIES, NODE_EXTRA_CA_CERTS: 'corp ca.pem' };
    const printed = run(`install --print --manager ${manager}`, more);
    const file = join(home, 'service-proxy.env');
    expect(existsSync(file)).toBe(false);

    const installed = run(`install --manager ${manager}`, more);
    expect(installed.status, installed.stderr).toBe(0);
    expect(installed.stderr).toContain(`takes http_proxy, HTTPS_PROXY, NO_PROXY from ${file}`);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    const texts =
      manager === 'cron'
        ? [installed.stdout]
        : status()
            .files.slice(0, 2)
            .map((path) => readFileSync(path, 'utf8'));
    for (const text of texts)
      expect(text).toMatch(/^(?=.*NODE_EXTRA_CA_CERTS.*\/corp ca\.pem)(?=.*--env-file=)/s);
    expect(JSON.stringify([texts, printed.output, installed.output])).not.toContain('tangerine');

    const [node, flag] = defineService(home, cwd, more).command;
    const seen = execFileSync(node, [flag, '-p', 'JSON.stringify(process.env)'], { env: {} });
    expect(JSON.parse(seen)).toMatchObject(PROXIES);
  },
);

test("a quote in a proxy's password keeps its meaning, and a line break is refused without the value", () => {
  const { proxies } = defineService('/state', '/work', { https_proxy: "http://me:it's@proxy.test" });
  expect(proxies.https_proxy).not.toContain("'");
  expect(decodeURIComponent(new URL(proxies.https_proxy).password)).toBe("it's");
  expect(() => defineService('/state', '/work', { https_proxy: 'http://me:tangerine@a\nB=c' })).toThrow(
    /^https_proxy has a control character(?!.*tangerine)/s,
  );
});

test('installing without the proxy says that it is dropped, and uninstalling removes its file', () => {
  const { home, run } = site();
  const file = join(home, 'service-proxy.env');
  run('install', PROXIES);
  expect(run('install', { NO_PROXY: 'a' }).stderr).toContain(
    'The service had http_proxy, HTTPS_PROXY, which',
  );
  expect(readFileSync(file, 'utf8')).toBe("NO_PROXY='a'\n");
  run('uninstall');
  expect(existsSync(file)).toBe(false);
});

test('it warns of a CA that only a .env names and of the SSH agent, and not of a proxy that it keeps', () => {
  const { cwd, run } = site();
  const warnings = (more) => run('install --print --manager systemd', more).stderr;
  expect(warnings()).toBe('');
  writeFileSync(join(cwd, '.env'), 'HERO_PASS_ENV=HTTPS_PROXY\nNODE_EXTRA_CA_CERTS=/ca.pem\n');
  const said = warnings({ ...PROXIES, SSH_AUTH_SOCK: '/agent' });
  expect(said).toMatch(/NODE_EXTRA_CA_CERTS is set only in a \.env.*does not keep SSH_AUTH_SOCK/s);
  expect(said).not.toContain('only in this environment');
});

test('launchd: it names the repos in folders that macOS protects, also behind a link', () => {
  const { cwd, env, run } = site();
  const repos = [
    'Documents/my app',
    'desktop/b',
    'Library/Mobile Documents/c',
    'Documents old/d',
    'Downloads/e',
  ].map((path) => join(env.HOME, path));
  for (const repo of repos) mkdirSync(repo, { recursive: true });
  symlinkSync(repos[4], join(env.HOME, 'link'));
  const listed = repos.with(4, join(env.HOME, 'link')).map((path, n) => `r${n}=${path}`);
  writeFileSync(join(cwd, '.env'), `HERO_REPOS=${listed.join(',')}\n`);

  const { status, stderr } = run('install --manager launchd');
  expect(status, stderr).toBe(0);
  expect(stderr).toContain('Full Disk Access');
  expect(repos.map((repo) => stderr.includes(`  ${repo}\n`))).toEqual([true, true, true, false, true]);
});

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
