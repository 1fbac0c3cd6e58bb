import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectEngine } from '../../src/front-ends/control/client.js';
import { allProcesses, isAlive } from '../../src/host/tmux/processes.js';
import { openAgent } from '../e2e/agent-thread.js';
import { joinMachine, startHub, startLine } from '../support/fleet.js';
import { until } from '../support/until.js';

/** The laptop's clock is three hours ahead. */
const AHEAD = '--import=data:text/javascript,const{now}=Date;Date.now=()=>now()+108e5';

let hub;
let line;
let laptop;
let shell;

beforeAll(async () => {
  hub = await startHub();
  line = await startLine(hub);
  laptop = await joinMachine(hub, 'laptop', { ticket: { address: line.address }, nodeFlags: [AHEAD] });
  shell = await openAgent({ ...hub, repo: laptop.repo }, 'shell app --on laptop');
});
afterAll(async () => {
  await hub?.close();
  expect(hub.slack.violations).toEqual([]);
});

const runsOf = (name) =>
  existsSync(join(laptop.repo, name)) ? readFileSync(join(laptop.repo, name), 'utf8').trim().split('\n') : [];
const times = (text) => shell.text().split(text).length - 1;
const nats = async () =>
  (await allProcesses(hub.env)).find(
    ({ parent, name }) => parent === hub.process.pid && name.includes('nats-server'),
  );

const FAULTS = {
  'the hub is killed': async (meanwhile) => {
    const { pid } = await nats();
    await hub.kill();
    await until('NATS to end with it', () => !isAlive(pid));
    await meanwhile();
    await hub.restart();
  },
  "the hub is killed, and NATS's folder deleted": async (meanwhile) => {
    await hub.kill();
    rmSync(join(hub.home, 'nats'), { recursive: true });
    await meanwhile();
    await hub.restart();
  },
  "the machine's daemon is killed": async (meanwhile) => {
    await laptop.kill();
    await meanwhile();
    await laptop.start();
  },
  'NATS is killed': async (meanwhile) => {
    process.kill((await nats()).pid, 'SIGKILL');
    await meanwhile();
  },
  'the line is cut': async (meanwhile) => {
    await hub.sees('laptop');
    line.isCut = true;
    await meanwhile();
    await hub.sees('laptop', false);
    await shell.sees('`laptop` is offline. This waits for it.');
    await expect(hub.ask('start', { repo: 'app', on: 'laptop' })).rejects.toThrow('is offline');
    expect((await hub.ask('status', { session: shell.id })).text).toContain('which is offline');
    line.isCut = false;
  },
};

test.each(Object.keys(FAULTS))('each reply runs once, and each line shows once, though %s', async (fault) => {
  const name = `fault${Object.keys(FAULTS).indexOf(fault)}`;
  const say = (n) => shell.say(`echo ${n} >> ${name}; echo said-${name}-$((${n}))`);
  shell.say(
    `(until [ -e ${name}-go ]; do sleep 0.05; done; echo away-${name}-$((0)); touch ${name}-gone) & disown`,
  );
  await say(1);
  await shell.sees(`said-${name}-1`);
  say(2);
  await FAULTS[fault](async () => {
    say(3);
    say(4);
    writeFileSync(join(laptop.repo, `${name}-go`), '');
    await until('the session to go on', () => shell.exists(`${name}-gone`));
  });
  say(5);
  await shell.sees(`said-${name}-5`);
  await shell.sees(`away-${name}-0`);

  expect(runsOf(name)).toEqual(['1', '2', '3', '4', '5']);
  expect([`away-${name}-0`, ...[1, 2, 3, 4, 5].map((n) => `said-${name}-${n}`)].map(times)).toEqual([
    1, 1, 1, 1, 1, 1,
  ]);
});

test("a reply that waits outlasts the hub, and one that has grown old by the hub's clock asks first", async () => {
  await shell.skip();
  await laptop.kill('SIGTERM');
  await hub.sees('laptop', false);
  const engine = connectEngine(hub.paths.controlSocket);
  const reply = (text, minutesAgo) =>
    engine.run({
      caller: {
        actor: { via: 'slack', id: 'UOWNER' },
        traceId: text,
        sessionId: shell.id,
        sentAt: Date.now() - minutesAgo * 60_000,
      },
      reply: text,
    });
  expect((await reply('echo fresh >> waited', 9)).text).toContain('waits');
  await reply('!stop', 9.95);
  await reply('echo old >> waited', 9.95);
  const oldAt = Date.now() + 4000;
  await hub.restart();
  await until('them to be old', () => Date.now() > oldAt);
  await laptop.start();

  await shell.sees('`stop` reached Hero late');
  await shell.sees('This was sent 10 minutes ago');
  await until('the fresh one', () => runsOf('waited').length > 0);
  expect(runsOf('waited')).toEqual(['fresh']);
  await shell.click('Allow');
  await until('the old one', () => runsOf('waited').length > 1);
  expect(runsOf('waited')).toEqual(['fresh', 'old']);
  expect(Math.abs((await hub.session(shell.id)).activeAt - Date.now())).toBeLessThan(600_000);
});

test('a command that comes again gets its first answer, and does nothing', async () => {
  const engine = connectEngine(hub.paths.controlSocket);
  const pause = {
    caller: { actor: { via: 'slack', id: 'UOWNER' }, traceId: 'twice' },
    line: `pause ${shell.id}`,
  };
  const first = await engine.run(pause);
  await hub.ask('resume', { session: shell.id });
  expect(await engine.run(pause)).toEqual(first);
  expect((await hub.session(shell.id)).state).toBe('idle');
});

test("after the machine's database is restored, the hub goes on, and ends what that has lost", async () => {
  await shell.skip();
  const { database } = laptop.paths;
  await laptop.kill('SIGTERM');
  copyFileSync(database, `${database}.backup`);
  await laptop.start();
  await hub.sees('laptop');
  const lost = await hub.open('shell app --on laptop');
  await laptop.kill('SIGTERM');
  copyFileSync(`${database}.backup`, database);
  await laptop.start();

  await lost.sees('no longer has this session');
  await shell.sees("Hero's database has lost");
  shell.say('echo restored-$((1))');
  await shell.sees('restored-1');
  expect(times('said-')).toBe(0);
});
