import { once } from 'node:events';
import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from '@nats-io/transport-node';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { loadSettings } from '../../src/config/load.js';
import { startDaemon } from '../../src/daemon.js';
import { joinHub } from '../../src/fleet/member/join.js';
import { PROTOCOL } from '../../src/fleet/protocol.js';
import { readTicket, writeTicket } from '../../src/fleet/ticket.js';
import { checkNats } from '../../src/host/nats.js';
import { createRedactor } from '../../src/policy/redaction.js';
import { site } from '../config/site.js';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { joinMachine, simulateMachine, startHub } from '../support/fleet.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

let hub;
let daemon;
let aheadMs = 0;
let homes = 0;

beforeAll(async () => {
  hub = await startHub({ slack: false, start: false, env: { HERO_LOG_LEVEL: 'error' } });
  daemon = await startDaemon({ env: hub.env, cwd: hub.cwd }, () => Date.now() + aheadMs);
});
afterAll(async () => {
  await daemon?.stop();
  await hub?.close();
});

async function joinWith(ticket, env = {}) {
  const home = join(hub.root, `machine-${homes++}`);
  const { HOME, PATH, HERO_REPOS } = hub.env;
  return joinHub(
    ticket,
    await loadSettings({ env: { HOME, PATH, HERO_REPOS, HERO_HOME: home, ...env }, cwd: hub.cwd }),
  );
}
const problemsOf = async (hero) => (await hero.ask('doctor')).data.filter(({ level }) => level === 'problem');

describe('a ticket', () => {
  it('works once, even when two use it at the same moment', async () => {
    const { ticket } = JSON.parse((await hub.cli('fleet', 'ticket', 'Once', '--json')).stdout);
    const tries = await Promise.allSettled([joinWith(ticket), joinWith(ticket)]);
    expect(tries.map(({ value, reason }) => value?.name ?? reason.message).sort()).toEqual([
      expect.stringContaining('This ticket has been used'),
      'once',
    ]);
    await expect(hub.ticket('once')).rejects.toThrow('has joined already');
    expect(JSON.stringify(await hub.audit())).not.toContain(readTicket(ticket).pass);
    expect(createRedactor()(`hero join ${ticket}`)).toBe('hero join [redacted]');
  });

  it('expires, and gives way to a newer one of its name', async () => {
    const [replaced, expired] = [await hub.ticket('late'), await hub.ticket('late')];
    aheadMs += 3_600_000;
    await expect(joinWith(expired)).rejects.toThrow('This ticket has expired');
    await expect(joinWith(replaced)).rejects.toThrow('does not know this ticket');
  });

  it('may be wrapped and quoted, and is refused when cut short', async () => {
    const ticket = await hub.ticket('wrapped');
    await expect(joinWith(ticket.slice(0, -20))).rejects.toThrow('not a whole ticket');
    expect((await joinWith(` “${ticket.replace(/.{70}/g, '$&\r\n  ')}”\n`)).name).toBe('wrapped');
  });

  it("trusts only its hub's certificate, and that hub takes nothing without TLS", async () => {
    const { generate } = await import('selfsigned');
    const other = await generate([{ name: 'commonName', value: 'hero-hub' }], {
      keyType: 'ec',
      algorithm: 'sha256',
    });
    const ticket = readTicket(await hub.ticket('careful'));
    await expect(joinWith(writeTicket({ ...ticket, certificate: other.cert }))).rejects.toThrow(
      /Could not reach.*certificate/,
    );
    await expect(
      connect({ servers: ticket.servers, user: ticket.user, pass: ticket.pass, tls: null }),
    ).rejects.toThrow();
    expect(JSON.parse(readFileSync(join(hub.home, 'nats', 'nats.json'), 'utf8')).tls).toBeDefined();
    expect(statSync(join(hub.home, 'nats', 'nats.json')).mode & 0o077).toBe(0);
  });

  it('is not spent on a machine that has Slack tokens of its own', async () => {
    const ticket = await hub.ticket('desk');
    const tokens = { SLACK_BOT_TOKEN: DUMMY_TOKENS.slack, SLACK_APP_TOKEN: 'xapp-1-A1' };
    await expect(joinWith(ticket, tokens)).rejects.toThrow('Unset SLACK_BOT_TOKEN');
    expect((await joinWith(ticket)).name).toBe('desk');
  });

  it.each([
    ['UMEMBER', 'fleet remove desk', 'Only an admin'],
    ['UOWNER', 'fleet ticket phone', 'A ticket is a secret'],
    ['local', 'fleet ticket hub', 'Choose another'],
    ['local', 'fleet ticket a/b', 'must be one word'],
    ['local', 'fleet ticket box --owner USTRANGER', 'Add them first'],
    ['local', 'fleet ticket box --address nowhere', 'Write a host and a port'],
    ['local', 'fleet remove nothing', 'There is no machine `nothing`'],
  ])('is refused to %s for "%s"', async (id, line, why) => {
    await expect(
      daemon.engine.run({ caller: { actor: { via: 'slack', id }, traceId: line }, line }),
    ).rejects.toThrow(why);
  });
});

it("cuts off a machine that is removed, whose sessions run on and are not its successor's", async () => {
  const laptop = await joinMachine(hub, 'laptop');
  const { id } = (await hub.ask('start', { runtime: 'shell', repo: 'app', on: 'laptop' })).data;
  await hub.reaches(id, 'ready');
  expect((await hub.cli('fleet', 'remove', 'laptop')).stdout).toContain('Removed');

  expect(await hub.session(id)).toMatchObject({ state: 'archived', machine: 'laptop' });
  await until('it to know', async () =>
    (await problemsOf(laptop)).some(({ detail }) => detail.includes('removed this machine')),
  );
  expect(await laptop.cli('send', id, 'echo still', '--wait')).toMatchObject({ code: 0, stdout: 'still\n' });

  const successor = await simulateMachine(hub, 'laptop');
  await hub.sees('laptop');
  await expect(hub.ask('send', { session: id, text: 'echo no' })).rejects.toThrow('was removed');
  expect(successor.calls.map(({ method }) => method)).not.toContain('run');
  expect((await laptop.cli('leave')).code).toBe(0);
});

it.each([
  [PROTOCOL + 1, 'newer', 'Upgrade Hero on the hub.'],
  [PROTOCOL - 1, 'older', 'Upgrade Hero on `older`.'],
])('says which to upgrade when a machine speaks protocol %i', async (protocol, name, advice) => {
  const machine = await simulateMachine(hub, name, { protocol, facts: 'of another shape' });
  await until('the finding', async () =>
    (await problemsOf(hub)).some(({ detail }) => detail.endsWith(advice)),
  );
  await expect(hub.ask('start', { repo: 'app', on: name })).rejects.toThrow(advice);
  await until("it to hear the hub's version", () => machine.calls.length > 0);
});

describe('nats-server', () => {
  it.each([
    ['2.8.4', 'problem', 'Hero needs'],
    ['2.9.10', 'warning', "destroy another's streams"],
    ['2.11.9', 'warning', 'a login can crash it.'],
    ['2.14.2', 'warning', 'a login can crash it.'],
    ['2.12.12', 'ok', '2.12.12'],
    ['2.14.3', 'ok', '2.14.3'],
  ])('%s is a matter of level %s', async (version, level, words) => {
    const PATH = join(hub.root, version);
    mkdirSync(PATH);
    writeFileSync(join(PATH, 'nats-server'), `#!/bin/sh\necho "nats-server: v${version}"\n`);
    chmodSync(join(PATH, 'nats-server'), 0o755);
    expect(await checkNats({ PATH })).toMatchObject({ level, detail: expect.stringContaining(words) });
  });

  it('whose port is taken is reported, holds up no local session, and starts once the port is free', async () => {
    const other = await startHub({ slack: false, start: false });
    onTestFinished(() => other.close());
    const holder = createServer((socket) => socket.destroy());
    await once(holder.listen(other.port, '127.0.0.1'), 'listening');
    await other.start();
    await until('the finding', async () =>
      (await problemsOf(other)).some(({ detail }) => detail.includes('address already in use')),
    );
    await expect(other.ticket('laptop')).rejects.toThrow('address already in use');
    await other.reaches((await other.ask('start', { runtime: 'shell' })).data.id, 'ready');
    holder.close();
    await until('a ticket', () => other.ticket('laptop').catch(() => {}), 30_000, 200);
  });

  it('is neither run nor loaded for one machine', async () => {
    const record = join(hub.root, 'loaded');
    const script = `import{createRequire as r}from'node:module';import{writeFileSync as w}from'node:fs';process.on('exit',()=>w(${JSON.stringify(record)},Object.keys(r('/').cache).join()))`;
    const single = await startHero({
      slack: false,
      nodeFlags: [`--import=data:text/javascript,${encodeURIComponent(script)}`],
    });
    onTestFinished(() => single.close());
    await expect(single.ask('fleet', { action: 'ticket', name: 'laptop' })).rejects.toThrow(
      'HERO_FLEET_LISTEN',
    );
    await single.kill('SIGTERM');
    expect(readFileSync(record, 'utf8')).toContain('better-sqlite3');
    expect(readFileSync(record, 'utf8')).not.toContain('@nats-io');
  });

  it('needs a host and a port', async () => {
    const { refusal } = site({ 'work/.env': 'HERO_FLEET_LISTEN=4222' });
    expect((await refusal()).message).toContain('Write a host and a port');
  });
});
