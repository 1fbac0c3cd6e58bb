import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { nkeyAuthenticator, nkeys } from '@nats-io/transport-node';
import { Link } from '../../src/fleet/link.js';
import { dialWithTicket } from '../../src/fleet/member/join.js';
import { HEARTBEAT_MS, PROTOCOL } from '../../src/fleet/protocol.js';
import { joinSubject, readTicket } from '../../src/fleet/ticket.js';
import { startHero } from './hero.js';
import { until } from './until.js';

/** Below the range that the system gives out by itself, so that it is still free at a restart. */
export async function freePort() {
  const port = 20_000 + Math.floor(Math.random() * 12_000);
  const server = createServer();
  const isFree = await once(server.listen(port, '127.0.0.1'), 'listening').then(
    () => true,
    () => false,
  );
  await new Promise((resolve) => server.close(resolve));
  return isFree ? port : freePort();
}

/** `startHero`, as a hub on loopback. Closing it closes the machines that have joined it. */
export async function startHub(options = {}) {
  const port = await freePort();
  const hub = await startHero({
    ...options,
    env: { HERO_FLEET_LISTEN: `127.0.0.1:${port}`, ...options.env },
  });
  const { close } = hub;
  const machine = async (name) => (await hub.ask('machines')).data.find((each) => each.name === name);
  return Object.assign(hub, {
    port,
    joined: [],
    machine,
    ticket: async (name, more = {}) =>
      (await hub.ask('fleet', { action: 'ticket', name, ...more })).data.ticket,
    sees: (name, online = true) =>
      until(
        () => `${name} to be ${online ? 'online' : 'offline'}\n${hub.log}`,
        async () => (await machine(name))?.online === online,
        60_000,
        50,
      ),
    async close() {
      await Promise.all(hub.joined.map((each) => each.close()));
      await close();
    },
  });
}

/** A second daemon, with its own home, repo and model, that has joined with `hero join`. `ticket` has the ticket's flags. */
export async function joinMachine(hub, name, { ticket = {}, ...options } = {}) {
  const machine = await startHero({
    ...options,
    slack: false,
    start: false,
    env: { HERO_ALLOWED_USERS: '', ...options.env },
  });
  hub.joined.push(machine);
  const { code, stderr } = await machine.cli('join', await hub.ticket(name, ticket));
  if (code !== 0) throw new Error(stderr);
  await machine.start();
  await hub.sees(name);
  return machine;
}

/** A way to the hub's port. While it is cut, bytes vanish and no connection is told. */
export async function startLine(hub) {
  const sockets = new Set();
  const line = { isCut: false, address: '', close: () => {} };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: hub.port, host: '127.0.0.1', noDelay: true });
    let hasLost = false;
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => line.isCut || to.destroy());
      from.on('data', (bytes) => {
        if (line.isCut) hasLost = true;
        else if (hasLost) from.destroy();
        else to.write(bytes);
      });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  line.address = `127.0.0.1:${server.address().port}`;
  line.close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  hub.joined.push(line);
  return line;
}

/** Spends a ticket, and gives the machine's login. */
export async function logInAs(hub, name) {
  const ticket = readTicket(await hub.ticket(name));
  const key = nkeys.createUser();
  // A login that meets a reload may also get no answer.
  const connection = await until('a login', () => dialWithTicket(ticket).catch(() => undefined));
  const request = { protocol: PROTOCOL, version: '1.0.0', publicKey: key.getPublicKey() };
  await connection.request(joinSubject(ticket.user), JSON.stringify(request), { timeout: 30_000 });
  await connection.close();
  return {
    servers: ticket.servers,
    certificate: ticket.certificate,
    authenticator: nkeyAuthenticator(key.getSeed()),
  };
}

/**
 * A machine with no daemon: it speaks the protocol over real NATS, and says whatever it is given. `heartbeat` is
 * merged into each one. Set `onRun` to answer commands.
 */
export async function simulateMachine(hub, name, heartbeat = {}, earlierLogin = undefined) {
  const login = earlierLogin ?? (await logInAs(hub, name));
  const link = await until('its streams', () => openLink(login));
  const entries = [];
  const sessions = new Map();
  let wake = () => {};
  const machine = {
    link,
    calls: [],
    onRun: (_command) => ({ text: '' }),
    /** Adds a session, or changes one. */
    session(id, fields = {}, cause = {}) {
      const isNew = !sessions.has(id);
      sessions.set(id, {
        ...SESSION,
        id,
        createdAt: Date.now(),
        activeAt: Date.now(),
        ...sessions.get(id),
        ...fields,
      });
      if (isNew) machine.say(id, { kind: 'session.created' }, cause);
    },
    say(sessionId, event, cause = {}) {
      entries.push({ sessionId, actor: { via: 'runtime', id: 'shell' }, event, ...cause });
      wake();
    },
    /** Resolves once the hub has stored all that was said. */
    copied: () =>
      until(`the hub to copy ${name}\n${hub.log}`, () => copiedThrough >= entries.length, 120_000),
    close() {
      clearInterval(timer);
      return link.close();
    },
  };
  let copiedThrough = 0;
  const answers = {
    greet: () => [],
    close() {},
    async run(command) {
      return { reply: await machine.onRun(command), seq: entries.length };
    },
    async follow({ position: { seq } = { seq: 0 }, waitMs }) {
      copiedThrough = seq;
      if (seq >= entries.length)
        await new Promise((resolve) => {
          const timeout = setTimeout(resolve, waitMs).unref();
          wake = () => resolve(clearTimeout(timeout));
        });
      const batch = entries.slice(seq, seq + 100);
      const ids = new Set(batch.map(({ sessionId }) => sessionId));
      const position = { seq: seq + batch.length, hash: `${seq + batch.length}` };
      return {
        entries: batch,
        sessions: [...ids].flatMap((id) => sessions.get(id) ?? []),
        drafts: [],
        position,
        draftsAfter: 0,
      };
    },
  };
  const beat = () =>
    link
      .send({
        protocol: PROTOCOL,
        version: '1.0.0',
        link: link.id,
        now: Date.now(),
        facts: FACTS,
        ...heartbeat,
      })
      .catch(() => {});
  const timer = setInterval(beat, HEARTBEAT_MS);
  void (async () => {
    for await (const text of link.receive(beat)) {
      if (!text) continue;
      const { id, method, argument } = JSON.parse(text);
      if (method !== 'follow') machine.calls.push({ method, argument });
      Promise.resolve(answers[method](argument))
        .then((result) => link.send({ id, result }))
        .catch(() => {});
    }
  })().catch(() => {});
  hub.joined.push(machine);
  return machine;
}

/** Nothing until the server knows the login, and the hub has made the streams. */
async function openLink(login) {
  const link = await Link.open(login, 'machine').catch(() => undefined);
  return link?.send({ id: randomUUID() }).then(
    () => link,
    () => undefined,
  );
}

export const FACTS = {
  version: '1.0.0',
  load: 0,
  cores: 8,
  sessions: 0,
  maxSessions: 50,
  repos: [{ name: 'simulated', runtime: 'shell', profile: 'workspace', worktree: false }],
  runtimes: ['shell'],
  widestProfile: 'autonomous',
};

const SESSION = {
  runtime: 'shell',
  inputKind: 'commands',
  repo: 'simulated',
  cwd: '/src/simulated',
  profile: 'workspace',
  confined: true,
  streaming: 'live',
  phase: 'active',
  state: 'idle',
  waitingInputs: 0,
};
