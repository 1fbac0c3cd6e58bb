import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { loadSettings } from '../../src/config/load.js';
import { prepareHome } from '../../src/config/paths.js';
import { DAY_MS } from '../../src/domain/time.js';
import { SessionManager } from '../../src/engine/sessions/manager.js';
import { Store } from '../../src/engine/store.js';
import { Heartbeat } from '../../src/engine/supervisor/heartbeat.js';
import { runPass } from '../../src/engine/supervisor/supervisor.js';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { shellRuntime } from '../../src/runtimes/shell/index.js';
import { until } from '../support/until.js';

const CAUSE = { actor: { via: 'cli', id: 'local' } };

/** One shell under a session manager in this process, so that a test can act between two of its steps. */
async function startSession({ profile = 'host', owner = 'local', env: extra = {} } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
  const [cwd, home] = ['app', 'home'].map((name) => join(root, name));
  for (const folder of [cwd, home]) mkdirSync(folder);
  writeFileSync(join(home, '.zshrc'), '');
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    HERO_HOME: join(root, 'state'),
    HERO_REPOS: `app=${cwd}`,
    HERO_ALLOWED_USERS: 'UOWNER,UMEMBER',
    ...extra,
  };
  const settings = await loadSettings({ env, cwd: root });
  await prepareHome(settings.paths);
  const store = new Store(settings.paths.database);
  const tmux = new TmuxServer({ socketPath: settings.paths.tmuxSocket, env });
  const log = pino({ level: process.env.HERO_TEST_LOG ?? 'silent' });
  const runtimes = new Map([['shell', shellRuntime]]);
  const host = { settings: () => settings, runtimes, tmux, log, bridge: () => ({}) };
  let traceIds = 0;

  const rig = {
    cwd,
    settings,
    store,
    tmux,
    async restart() {
      await rig.sessions?.release();
      rig.sessions = new SessionManager(store, host);
      rig.heartbeat = new Heartbeat(store, rig.sessions, tmux, log);
    },
    worker: () => rig.sessions.worker(rig.id),
    pane: () => rig.worker().program.mainPane(),
    session: () => store.sessions.get(rig.id),
    of: (kind) => store.journal.read({ sessionId: rig.id, kinds: [kind] }).map(({ event }) => event),
    output: () => rig.of('output').reduce((all, { text }) => all + text, ''),
    send: (text, more) =>
      rig.sessions.send(rig.id, { text, cause: { ...CAUSE, traceId: `t${++traceIds}` }, ...more }),
    reaches: (state) =>
      until(
        () => `${state}, not ${rig.session().state} (${rig.session().reason})`,
        () => rig.session().state === state,
        60_000,
      ),
    shows: (text) => until(text, async () => (await (await rig.pane()).screen()).includes(text)),
  };
  onTestFinished(async () => {
    await rig.sessions.release();
    await tmux.kill();
    store.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  await rig.restart();
  const shell = { runtime: 'shell', inputKind: 'commands', repo: 'app', cwd, streaming: 'live' };
  rig.id = rig.sessions.create({ ...shell, owner, profile, confined: profile !== 'host' }, CAUSE).id;
  await rig.reaches('ready');
  return rig;
}

const ps = (...args) => execFileSync('ps', args, { encoding: 'utf8' });

test.each(['stop', 'end'])('an input that comes back after `%s` revives nothing', async (verb) => {
  const rig = await startSession();
  let closed: Promise<void> | undefined;
  rig.worker().program.driver.send = async () => {
    closed = rig.sessions[verb](rig.id, CAUSE);
    return { status: 'held', why: 'busy' };
  };
  rig.send('touch ran');
  await until('the offer', () => closed !== undefined);
  await closed;

  expect(rig.session().state).toBe('closed');
  expect(rig.of('input.refused')).toHaveLength(1);
});

test('an input that is looked into after a restart is journalled as dispatched once', async () => {
  const rig = await startSession();
  const { driver } = rig.worker().program;
  const send = driver.send.bind(driver);
  driver.send = (input) => send(input).then(() => Promise.reject(new Error('killed')));
  rig.send('echo once-$((1))');
  await until('the output', () => rig.output());
  await rig.restart();
  await rig.heartbeat.beat();
  await until('the receipt', () => rig.of('input.accepted').length);

  expect([rig.of('input.dispatched').length, rig.output()]).toEqual([1, 'once-1\n']);
});

test('a reply that a running command left unread is credited with the command that it becomes', async () => {
  const rig = await startSession();
  rig.send('until [ -e go ]; do sleep 0.1; done');
  await rig.reaches('running');
  const ahead = rig.send('echo ahead-$((1))');
  await until('the receipt', () => rig.of('input.accepted').length === 2);
  writeFileSync(join(rig.cwd, 'go'), '');
  await until('both turns', () => rig.of('turn.ended').length === 2);

  expect(rig.of('turn.started').at(-1).inputs).toEqual([ahead]);
  expect(JSON.stringify(rig.store.journal.read({ traceId: 't2', kinds: ['output'] }))).toContain('ahead-1');
});

test('a session that is ended in mid-command keeps the lines on its screen', async () => {
  const rig = await startSession({ profile: 'workspace' });
  rig.send('echo first-$((1)); printf last-$((2)); sleep 600');
  await rig.shows('last-2');
  await rig.sessions.end(rig.id, CAUSE);

  expect(rig.output()).toMatch(/^first-1\nlast-2/);
  expect(rig.of('turn.ended')).toMatchObject([{ outcome: 'interrupted' }]);
});

test('a pause that a crash cut short is finished, and a death in it delivers nothing', async () => {
  const rig = await startSession();
  const { pid } = await (await rig.pane()).status();
  await rig.restart();
  rig.worker().record.move('paused');
  rig.worker().record.updateBookkeeping({ suspended: true });
  await rig.worker().wake();
  const states = ps('-Ao', 'ppid=,stat=');
  expect(states).toMatch(new RegExp(`^ *${pid} +T`, 'm'));

  rig.send('touch ran');
  await rig.worker().program.panes.close();
  await rig.heartbeat.beat();
  await rig.reaches('error');
  expect(rig.of('input.dispatched')).toEqual([]);

  await rig.sessions.resume(rig.id, CAUSE);
  await until('the held command', () => existsSync(join(rig.cwd, 'ran')));
});

test.each([
  ['bash', 'host'],
  ['zsh', 'workspace'],
])('a %s command that ends while no spool writer runs ends its turn', async (SHELL, profile) => {
  const rig = await startSession({ profile, env: { SHELL } });
  const pane = await rig.pane();
  const unpipe = () =>
    execFileSync('tmux', ['-S', rig.settings.paths.tmuxSocket, 'pipe-pane', '-t', pane.id]);
  const readKey = SHELL === 'zsh' ? 'read -k1' : 'read -n1';
  rig.send(`printf ask-$((1)); ${readKey} key; echo " got-$key"; PS1=back-$((2)); (exit 3)`);
  await rig.reaches('running');
  await rig.shows('ask-1');

  // A command that still waits for a key must not be given one.
  unpipe();
  await rig.heartbeat.beat();
  unpipe();
  await pane.press(['x']);
  await rig.shows('back-2');
  expect(await pane.screen()).toContain('got-x');
  await rig.restart();
  await rig.heartbeat.beat();

  await rig.reaches('idle');
  expect(rig.of('turn.ended')).toMatchObject([{ exitCode: 3 }]);
});

test("a member's session is not revived with more than its repo now allows", async () => {
  const rig = await startSession({ profile: 'workspace', owner: 'UMEMBER' });
  await rig.sessions.stop(rig.id, CAUSE);
  rig.settings.repos[0].profile = 'read-only';
  rig.send('touch ran');
  await rig.reaches('error');
  expect(rig.session().reason).toContain('Only an admin');

  rig.settings.repos = [];
  await rig.sessions.resume(rig.id, CAUSE);
  expect(rig.session()).toMatchObject({
    state: 'error',
    reason: expect.stringContaining('no longer listed'),
  });
  expect(rig.of('input.dispatched')).toEqual([]);
});

test('a session whose repo is no longer listed is not adopted, and says so once', async () => {
  const rig = await startSession();
  rig.settings.repos = [];
  await rig.restart();
  await rig.worker().wake();

  expect(rig.session().state).toBe('error');
  expect(rig.of('notice')).toMatchObject([{ text: expect.stringContaining('no longer listed') }]);
  expect(await rig.tmux.survey()).toEqual([]);
});

test('failed adoptions count by the heartbeat, and end in a fresh start', async () => {
  const rig = await startSession({ env: { HERO_HEARTBEAT_SECONDS: '60' } });
  await rig.restart();
  rmSync(rig.worker().program.panes.spoolDir, { recursive: true });
  for (let reply = 0; reply < 10; reply++) await rig.worker().wake();
  expect(rig.session().state).toBe('ready');

  rig.settings.heartbeatSeconds = 0;
  for (let beat = 0; beat < 4; beat++) await rig.worker().wake();
  await rig.reaches('idle');
});

test('a session is not idle while it waits for an answer or holds input', async () => {
  const rig = await startSession();
  const { store, tmux, id } = rig;
  const limits = { idleStopHours: 1, archiveAfterHours: 24, retentionDays: 30 };
  const context = { store, tmux, limits, sessionsDir: rig.settings.paths.sessions, daemon: rig };
  const stopped = async () => (await runPass(context, { now: Date.now() + DAY_MS })).stopped;

  const asked = { id: 'r1', owner: 'runtime', request: { type: 'plan', markdown: 'A plan' } };
  store.requests.save(id, { ...asked, status: 'open' });
  expect(await stopped()).toEqual([]);
  store.requests.save(id, { ...asked, status: 'closed' });

  const input = store.inputs.insert(id, { text: 'true', cause: { ...CAUSE, traceId: 'held' } });
  rig.worker().program.driver.hold = () => 'busy';
  expect(await stopped()).toEqual([]);
  store.inputs.settle(input, 'refused');

  expect(await stopped()).toEqual([id]);
});

// prlimit is Linux's.
if (process.platform === 'linux') {
  test('a process past its memory or CPU limit ends, and the shell goes on', async () => {
    const env = { HERO_MEMORY_LIMIT_MB: '256', HERO_CPU_LIMIT_SECONDS: '1' };
    const rig = await startSession({ profile: 'workspace', env });
    const take = (megabytes) => `dd if=/dev/zero of=/dev/null count=1 bs=${megabytes}M 2>/dev/null; echo $?`;
    rig.send(`${take(10)}; ${take(300)}; sh -c 'while :; do :; done'; kill -l $?`);
    await until('the turn to end', () => rig.of('turn.ended').length, 60_000);
    expect(rig.output()).toMatch(/^0\n1\n.*XCPU\n$/s);
  });
}
