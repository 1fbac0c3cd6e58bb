import { execFileSync, spawnSync } from 'node:child_process';
import {
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Store } from '../../src/engine/store.js';
import { HERO_BIN, startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const NO_ROOM = /free (some )?space/i;

async function rig(options = {}) {
  const hero = await startHero({ env: { HERO_PROFILE: 'host' }, ...options });
  onTestFinished(() => hero.close());
  return hero;
}

/** Folds the write-ahead log into the file, and overwrites all but the file's first pages. */
function damage(path) {
  const store = new Store(path);
  store.db.pragma('wal_checkpoint(TRUNCATE)');
  store.close();
  const file = openSync(path, 'r+');
  writeSync(file, Buffer.alloc(statSync(path).size - 4096, 'x'), 0, undefined, 4096);
  closeSync(file);
}

// prlimit is Linux's.
if (process.platform === 'linux') {
  test('with no room, nothing is acknowledged; with room again, the daemon goes on and misses nothing', async () => {
    const hero = await rig();
    const thread = await hero.open('shell app');
    const limit = (bytes) => execFileSync('prlimit', ['--pid', `${hero.process.pid}`, `--fsize=${bytes}:`]);
    const ran = join(hero.repo, 'ran');
    await thread.say('until [ -e go ]; do sleep 0.1; done; echo meanwhile$((1+1))');
    await thread.reaches('running');

    limit(0);
    writeFileSync(join(hero.repo, 'go'), '');
    const refused = await hero.cli('send', thread.id, 'echo cli >> ran');
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(NO_ROOM) });
    const { ack, replies } = await hero.slack.slash({ text: 'start shell app' });
    await expect.poll(() => JSON.stringify([ack, replies])).toMatch(NO_ROOM);
    void thread.say('echo slack >> ran; echo after$((1+1))');
    await until('the reply to be turned away', () => hero.log.includes('Could not take in an event'));
    expect(existsSync(ran)).toBe(false);

    limit('unlimited');
    await thread.sees('after2');
    expect(thread.text().match(/meanwhile2/g)).toHaveLength(1);
    expect(readFileSync(ran, 'utf8')).toBe('slack\n');
    expect(await hero.sessions()).toHaveLength(1);
    expect(await hero.cli('audit', 'verify')).toMatchObject({ code: 0 });
    const told = hero.slack.ephemerals.map(hero.slack.textOf).filter((text) => text.includes('your message'));
    expect(told).toEqual([expect.stringMatching(/runs by itself: there is no need to repeat it/)]);
  });

  test('a stop on a full disk outlasts the daemon', async () => {
    const hero = await rig({ slack: false });
    const { id } = (await hero.ask('start', { runtime: 'shell', repo: 'app', prompt: 'sleep 600' })).data;
    await hero.reaches(id, 'running');
    execFileSync('prlimit', ['--pid', `${hero.process.pid}`, '--fsize=0:']);

    expect(await hero.cli('stop', id)).toMatchObject({ code: 0 });
    expect(await hero.kill('SIGTERM')).toBe(0);
    await hero.start();
    await hero.reaches(id, 'closed');
    expect(JSON.stringify(await hero.audit())).not.toContain('degraded');
  });

  test('a disk that fills in mid-turn is named, and the session can be watched, interrupted and stopped', async () => {
    const hero = await rig();
    const thread = await hero.open('shell app');
    const limit = (bytes) => execFileSync('prlimit', ['--pid', `${hero.process.pid}`, `--fsize=${bytes}:`]);
    thread.say(`sh -c 'trap "touch interrupted" INT; while sleep 0.1; do echo tick$((1+1)); done'`);
    await thread.sees('tick2');

    limit(0);
    expect(hero.slack.pings(await thread.sees(/disk .* is full/))).toEqual(['UOWNER']);
    expect(await hero.cli('doctor')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/✗ storage: .* is full/),
    });
    const before = thread.replies().length;
    thread.say('!screen');
    await until('the screen', () =>
      thread
        .replies()
        .slice(before)
        .some((reply) => hero.slack.textOf(reply).includes('tick2')),
    );
    thread.say('!interrupt');
    await until('the interrupt', () => existsSync(join(hero.repo, 'interrupted')));
    thread.say('touch overtaken');
    thread.say('!stop');
    await thread.sees('Stopped `');
    expect(await thread.pane()).toBeUndefined();

    limit('unlimited');
    await thread.sees('room again');
    expect(hero.slack.textOf(await thread.button('Allow'))).toContain('sent before `!stop`');
    await thread.reaches('closed');
    expect(existsSync(join(hero.repo, 'overtaken'))).toBe(false);
    expect(thread.text().match(/is full/g)).toHaveLength(1);
    expect(thread.text()).not.toMatch(/fresh shell\. (Variables|The running)/);
    const verbs = (await hero.audit('--kind', 'command')).map(({ event }) => event.verb);
    expect(verbs.sort()).toEqual(['interrupt', 'screen', 'send', 'send', 'start', 'stop']);
    expect((await hero.cli('doctor')).stdout).not.toContain('storage');
  });

  test.each(['!screen', '!status', '!interrupt'])(
    '%s is answered once and the reply that it overtook runs, though the daemon dies before there is room',
    async (command) => {
      const hero = await rig();
      const thread = await hero.open('shell app');
      thread.say('echo first-$((1+1))');
      await thread.sees('first-2');
      await thread.reaches('idle');
      execFileSync('prlimit', ['--pid', `${hero.process.pid}`, '--fsize=0:']);
      thread.say('echo second-$((1+2))');
      const { ts } = thread.say(command);
      const answers = () =>
        thread.replies().filter(({ metadata }) => metadata?.event_payload.answers?.includes(ts));
      await until('its answer', () => answers().length > 0);
      await hero.restart();
      await thread.sees('second-3');
      thread.say('echo third-$((1+3))');
      await thread.sees('third-4');
      expect(answers()).toHaveLength(1);
      expect(thread.text()).not.toContain('may have run');
    },
  );
}

test('with no room, the daemon does not start, and says why', async () => {
  const hero = await rig({ slack: false, start: false });
  const command = ['-c', 'ulimit -f 0; exec "$@"', 'sh', process.execPath, HERO_BIN, 'serve'];
  const { status, stderr } = spawnSync('sh', command, {
    cwd: hero.cwd,
    env: hero.env,
    encoding: 'utf8',
    timeout: 90_000,
  });
  expect([status, stderr]).toEqual([1, expect.stringMatching(NO_ROOM)]);
  expect(stderr).not.toContain('    at ');
  await hero.start();
});

test('a database that turns corrupt is named by every command, and stops the next start', async () => {
  const hero = await rig({ slack: false });
  const { id } = (await hero.ask('start', { runtime: 'shell', repo: 'app' })).data;
  await hero.reaches(id, 'ready');
  const panes = await hero.tmux.survey();
  damage(hero.paths.database);

  const expectRefusal = async (...args) =>
    expect(await hero.cli(...args).then(({ code, stderr }) => `${code} ${stderr}`), args[0]).toMatch(
      /^1 .*hero\.db is corrupt.*RUNBOOK\.md/s,
    );
  await Promise.all([expectRefusal('send', id, 'touch ran'), expectRefusal('supervise')]);
  expect((await hero.cli('doctor')).stdout).toContain('corrupt');
  await hero.kill();
  await Promise.all([expectRefusal('serve'), expectRefusal('supervise'), expectRefusal('audit', 'verify')]);

  expect(existsSync(join(hero.repo, 'ran'))).toBe(false);
  expect(await hero.tmux.survey()).toEqual(panes);
});

test('a large database is checked behind the start; if it is corrupt the daemon exits, and starts no more', async () => {
  const hero = await rig({ slack: false });
  await hero.kill('SIGTERM');
  const store = new Store(hero.paths.database);
  store.db.run('CREATE TABLE ballast AS SELECT zeroblob(40000000)');
  store.close();
  const sound = readFileSync(hero.paths.database);
  writeFileSync(hero.paths.database, Buffer.from(sound).fill('x', 20_000_000, 20_100_000));

  const refusal = { code: 1, stderr: expect.stringMatching(/hero\.db is corrupt.*RUNBOOK\.md/) };
  expect(await hero.cli('serve')).toMatchObject({
    ...refusal,
    stdout: expect.stringContaining('is running'),
  });
  expect(await hero.cli('serve')).toMatchObject({ ...refusal, stdout: '' });

  for (const side of ['wal', 'shm']) rmSync(`${hero.paths.database}-${side}`, { force: true });
  writeFileSync(hero.paths.database, sound);
  await hero.start();
  expect(existsSync(`${hero.paths.database}-suspect`)).toBe(false);
});
