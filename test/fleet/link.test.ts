// The parts of the link by themselves, on a real nats-server, for what a whole daemon meets only by chance.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { AuthorizationError, nkeyAuthenticator, nkeys } from '@nats-io/transport-node';
import { pino } from 'pino';
import { generate } from 'selfsigned';
import { expect, onTestFinished, test } from 'vitest';
import { HERO } from '../../src/domain/actor.js';
import { MOST_ATTACHED_BYTES } from '../../src/domain/attachments.js';
import { Store } from '../../src/engine/store.js';
import { LinkLost, MachineConnection } from '../../src/fleet/hub/connection.js';
import { hubUserIn, NatsServer } from '../../src/fleet/hub/nats-server.js';
import { Link, SERVER_NAME } from '../../src/fleet/link.js';
import { HubConnection } from '../../src/fleet/member/connection.js';
import { Gate } from '../../src/fleet/member/gate.js';
import { dialWithTicket } from '../../src/fleet/member/join.js';
import { NewsFeed } from '../../src/fleet/member/news.js';
import { FACTS, freePort } from '../support/fleet.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';

const log = pino({ level: 'silent' });

/** A server with one machine's account. */
async function startNats() {
  const folder = join(scratch(), 'nats "é"');
  const { cert, private: key } = await generate([{ name: 'commonName', value: SERVER_NAME }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: SERVER_NAME }] }],
  });
  const user = nkeys.createUser();
  const logins = { password: 'dummy', machines: [{ id: 'm1', publicKey: user.getPublicKey() }], tickets: [] };
  const listen = { host: '127.0.0.1', port: await freePort() };
  const env = { PATH: process.env.PATH };
  const server = new NatsServer({
    folder,
    listen,
    certificate: { cert, key },
    env,
    log,
    logins: () => logins,
  });
  const stopping = new AbortController();
  const running = server.run(stopping.signal);
  onTestFinished(() => {
    stopping.abort();
    return running;
  });
  await server.reload();

  const at = { servers: [`127.0.0.1:${listen.port}`], certificate: cert };
  return {
    server,
    folder,
    logins,
    signal: stopping.signal,
    asHub: { ...at, user: hubUserIn('m1'), pass: logins.password },
    asMachine: { ...at, authenticator: nkeyAuthenticator(user.getSeed()) },
    membership: { ...at, name: 'laptop', seed: Buffer.from(user.getSeed()).toString(), joinedAt: 0 },
  };
}

/** Both ends, with nothing behind them. Resolves with the hub's. */
async function connectEnds(facts) {
  const { asHub, membership, signal } = await startNats();
  const hub = new MachineConnection('laptop', asHub, log, signal);
  void hub.run();
  const gate = { hangUp() {}, close: async () => 'closed' };
  const machine = new HubConnection({ membership, gate, facts, redact: (text) => text, log });
  machine.start();
  onTestFinished(() => machine.stop());
  await until('the machine', () => hub.presence === 'online');
  return hub;
}

test('a call that fails on a closed link ends that connection, so that a retry waits for the next', async () => {
  const hub = await connectEnds(async () => FACTS);
  const { current } = hub;
  // Past its share of time, the hub pauses after the next message, and so does not see the link close.
  void hub.metered(() => {}, 2000);
  await hub.call('close', { id: '' });
  await hub.link.close();
  await expect(hub.call('close', { id: '' })).rejects.toThrow(LinkLost);
  expect(hub.current).not.toBe(current);
});

test('the hub connects again to a server that still has its streams', async () => {
  const hub = await connectEnds(async () => FACTS);
  const { current } = hub;
  hub.reset();
  await until('a new connection', () => hub.current && hub.current !== current);
  expect(await hub.call('close', { id: '' })).toBe('closed');
});

test('a machine goes on sending heartbeats while the look for its runtimes hangs', async () => {
  let looks = 0;
  const hub = await connectEnds(() => (looks++ === 0 ? Promise.resolve(FACTS) : new Promise(() => {})));
  const first = hub.facts;
  await until('another heartbeat', () => hub.facts !== first);
  expect(hub.facts).toEqual(FACTS);
});

test('two messages with the largest files both arrive, though they are sent at once', async () => {
  const { asHub, asMachine } = await startNats();
  const hub = await Link.open(asHub, 'hub');
  const machine = await Link.open(asMachine, 'machine');
  const base64 = Buffer.alloc(MOST_ATTACHED_BYTES).toString('base64');
  const sending = Promise.allSettled([1, 2].map((number) => hub.send({ number, base64 })));

  const received = [];
  for await (const text of machine.receive()) {
    if (text) received.push(JSON.parse(text));
    if (received.length === 2) break;
  }
  await sending;
  expect(received.map((each) => [each.number, each.base64.length])).toEqual([
    [1, base64.length],
    [2, base64.length],
  ]);
});

test("a machine can be cut off, and another let in, after NATS's folder was deleted under it", async () => {
  const { server, folder, logins, asHub, asMachine } = await startNats();
  await Link.open(asHub, 'hub');
  rmSync(folder, { recursive: true });
  logins.machines = [{ id: 'm2', publicKey: nkeys.createUser().getPublicKey() }];
  await server.reload();

  await expect(Link.open(asMachine, 'machine')).rejects.toThrow(/authorization/i);
  await Link.open({ ...asHub, user: hubUserIn('m2') }, 'hub');
});

test('a ticket is not refused because the server reloads for someone else at that moment', async () => {
  const { server, logins, asHub } = await startNats();
  logins.tickets = [{ id: 't1', password: 'dummy' }];
  await server.reload();
  const ticket = { ...asHub, user: 't1', pass: 'dummy' };
  let reloads = 0;
  const logInAgainAndAgain = async () => {
    while (reloads < 4) await (await dialWithTicket(ticket)).close();
  };
  const loggingIn = Promise.allSettled(Array.from({ length: 24 }, logInAgainAndAgain));
  for (; reloads < 4; reloads++) await server.reload();

  expect((await loggingIn).filter(({ reason }) => reason instanceof AuthorizationError)).toEqual([]);
  await expect(dialWithTicket({ ...ticket, pass: 'wrong' })).rejects.toThrow(/authorization/i);
});

/** A machine's database, with one session that it shares. */
function openStore() {
  const store = new Store(join(scratch(), 'hero.db'));
  onTestFinished(() => store.close());
  store.sessions.insert({ id: 'shared', owner: 'UOWNER', state: 'idle', createdAt: 1 });
  return store;
}

test.each([
  ['none was noticed', undefined],
  ['the last that was noticed is an old one', { until: 1, foundAt: 1 }],
])(
  'after a loss of entries that the hub has, it gets just those written since, though %s',
  async (_, rollback) => {
    const store = openStore();
    if (rollback) store.state.set('rollback', rollback);
    const feed = new NewsFeed(store, 0);
    const follow = (position) => feed.follow({ position, draftsAfter: 0, waitMs: 0 }, AbortSignal.abort());
    const print = async (text) => {
      store.journal.append('shared', { kind: 'output', text }, { actor: HERO });
      const now = Date.now();
      await until('the next millisecond', () => Date.now() > now);
    };
    await print('kept');
    await print('lost');
    const { position } = await follow();
    store.db.run('DELETE FROM journal WHERE seq = ?', position.seq);
    await print('new');

    expect((await follow(position)).entries.map(({ event }) => event.text)).toEqual(['new']);
  },
);

test('a machine opens no stream of a kind that it does not know, which would be a terminal with no audit entry', async () => {
  const opened = [];
  const gate = new Gate({
    engine: { open: async (stream) => opened.push(stream) },
    news: new NewsFeed(openStore(), 0),
    settings: () => ({ fleet: { sharesTerminal: true } }),
  });
  const stream = { sessionId: 'shared', caller: { actor: { via: 'slack', id: 'UOWNER' } }, mode: 'control' };
  await expect(gate.open({ id: '1', stream: { ...stream, name: 'other' } })).rejects.toThrow();
  await gate.open({ id: '2', stream: { ...stream, name: 'terminal' } });
  expect(opened.map(({ name }) => name)).toEqual(['terminal']);
});
