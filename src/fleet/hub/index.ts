// The hub: its NATS server, and the machines that have joined it.

import { randomBytes } from 'node:crypto';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import type { Reply, Stream } from '../../api/engine.js';
import type { Address } from '../../config/settings.js';
import { type Cause, LOCAL_USER } from '../../domain/actor.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import type { MachineInfo } from '../../domain/machine.js';
import type { SessionId } from '../../domain/session.js';
import { count, listedFew } from '../../domain/text.js';
import { DAY_MS } from '../../domain/time.js';
import type { Fleet, Forwarded } from '../../engine/commands/command.js';
import type { Database } from '../../store/database.js';
import { type Login, SERVER_NAME } from '../link.js';
import { writeTicket } from '../ticket.js';
import { Machine } from './machine.js';
import { hubUserIn, type Logins, NatsServer, TICKETS } from './nats-server.js';
import type { HubParts } from './replica.js';
import { FleetTables, type MachineRecord } from './tables.js';
import { Tickets } from './tickets.js';

const UPKEEP_MS = 600_000;
const COMMAND_MEMORY_MS = 30 * DAY_MS;
const ANYWHERE = ['0.0.0.0', '::'];

interface Parts extends HubParts {
  listen: Address;
  log: Logger;
  now(): number;
  /** A machine has come or gone. */
  onChange(): void;
}

/** Makes the certificate, unless there is one, and gives the function that makes the hub. */
export async function prepareHub(db: Database): Promise<(parts: Parts) => Hub> {
  const tables = new FleetTables(db);
  const certificate = tables.state.get('certificate') ?? (await createCertificate());
  tables.state.set('certificate', certificate);
  return (parts) => new Hub({ ...parts, tables }, certificate);
}

class Hub implements Fleet {
  private readonly joined = new Map<string, Machine>();
  private readonly password = randomBytes(32).toString('hex');
  private readonly server: NatsServer;
  private readonly tickets: Tickets;
  private readonly stopping = new AbortController();
  private running?: Promise<unknown>;
  private upkeep?: NodeJS.Timeout;

  constructor(
    private readonly parts: Parts & { tables: FleetTables },
    private readonly certificate: { cert: string; key: string },
  ) {
    const { paths, environment: env } = parts.settings();
    const { listen, log } = parts;
    this.tickets = new Tickets(parts, (record) => this.welcome(record));
    this.server = new NatsServer({
      folder: join(paths.home, 'nats'),
      listen,
      certificate,
      env,
      log,
      logins: () => this.logins(),
    });
  }

  start(): void {
    const { tables, log } = this.parts;
    this.running = Promise.all([
      this.server.run(this.stopping.signal),
      this.tickets.answer(this.loginTo(TICKETS), this.stopping.signal),
    ]);
    for (const record of tables.allMachines()) if (record.publicKey) this.connect(record);
    void this.server
      .findings()
      .then(([program]) => program?.level === 'warning' && log.warn(`${program.detail} ${program.fix}`));
    this.upkeep = setInterval(
      () => this.tidy().catch((err) => log.warn({ err }, "Could not tidy the hub's tables")),
      UPKEEP_MS,
    ).unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.upkeep);
    await Promise.all([...this.joined.values()].map((machine) => machine.stop()));
    this.stopping.abort();
    await this.running;
  }

  machines(): MachineInfo[] {
    return [...this.joined.values()].map(({ info }) => info);
  }

  online(): Set<string> {
    return new Set([...this.joined].filter(([, machine]) => machine.isOnline).map(([name]) => name));
  }

  async known(): Promise<void> {
    await Promise.allSettled([...this.joined.values()].map((machine) => machine.known()));
  }

  startedOn(traceId: string): string | undefined {
    const id = this.parts.tables.machineOf(traceId, 'start');
    return [...this.joined.values()].find(({ record }) => record.id === id)?.record.name;
  }

  isPending(traceId: string): boolean {
    return this.parts.tables.isWaiting(traceId);
  }

  async forward(command: Forwarded): Promise<Reply> {
    const { session, machine } = command;
    return (session ? this.machineWith(session.id) : this.named(machine)).forward(command);
  }

  async open(stream: Stream): Promise<Duplex> {
    return this.machineWith(stream.sessionId).open(stream);
  }

  async discard(sessionId: SessionId, snapshot: string): Promise<void> {
    await this.find(sessionId)?.discard(sessionId, snapshot);
  }

  async ticket(
    name: string,
    { owner, address }: { owner?: string; address?: Address },
  ): Promise<{ ticket: string; expiresAt: number }> {
    const { id, ticket } = this.tickets.issue(name, owner);
    await this.server.reload();
    await this.tickets.answering;
    const servers = (address ? [address] : addressesOf(this.parts.listen)).map(hostAndPort);
    return {
      ticket: writeTicket({ servers, certificate: this.certificate.cert, user: id, pass: ticket.password }),
      expiresAt: ticket.expiresAt,
    };
  }

  async remove(name: string, cause: Cause): Promise<void> {
    const { store, tables, log, onChange } = this.parts;
    const record = tables.allMachines().find((each) => each.name === name) ?? this.named(name).record;
    const machine = this.joined.get(name);
    await machine?.stop();
    store.transaction(() => {
      machine?.abandon(cause);
      tables.machines.delete(record.id);
      tables.positions.delete(record.id);
    });
    this.joined.delete(name);
    onChange();
    // A server that is down has no connection to close, and starts without this login.
    await this.server.reload().catch((error: unknown) => log.warn(messageOf(error)));
  }

  async findings(): Promise<Finding[]> {
    const machines = this.machines();
    const findings = machines
      .filter(({ online }) => !online)
      .map(
        ({ name, problem }): Finding =>
          problem
            ? {
                level: 'problem',
                subject: `machine ${name}`,
                detail: problem,
                fix: 'Its sessions go on meanwhile.',
              }
            : {
                level: 'warning',
                subject: `machine ${name}`,
                detail: 'It is offline, and replies to it wait.',
                fix: `Run \`hero serve\` or \`hero doctor\` there. \`hero fleet remove ${name}\` gives it up.`,
              },
      );
    const detail = `${machines.length - findings.length} of ${count(machines.length, 'machine')} online`;
    return [...(await this.server.findings()), { level: 'ok', subject: 'hub', detail }, ...findings];
  }

  private async welcome(record: MachineRecord): Promise<void> {
    this.connect(record);
    this.tellOwner(record);
    this.parts.onChange();
    await Promise.all([this.parts.store.disk.sync(), this.server.reload()]);
  }

  /** They would know if it was not them. It also opens the direct messages in which that machine's own sessions show. */
  private tellOwner({ name, owner = LOCAL_USER }: MachineRecord): void {
    const { threads, log } = this.parts;
    threads
      .tell(
        owner,
        `\`${name}\` has joined. \`/hero start <runtime> <repo> --on ${name}\` starts a session there.`,
      )
      .catch((err) => log.warn({ err }, 'Could not tell of a new machine'));
  }

  private find(sessionId: SessionId): Machine | undefined {
    const { sessions } = this.parts.store;
    const machine = this.joined.get(sessions.get(sessionId)?.machine ?? '');
    return machine?.record.id === sessions.machineOf(sessionId) ? machine : undefined;
  }

  private machineWith(sessionId: SessionId): Machine {
    const machine = this.find(sessionId);
    if (machine) return machine;
    throw new HeroError('not_found', 'The machine that this session ran on was removed from the hub.');
  }

  private named(name: string): Machine {
    const machine = this.joined.get(name);
    if (machine) return machine;
    const known =
      this.joined.size > 0 ? `There are ${listedFew([...this.joined.keys()], 20)}.` : 'None has joined yet.';
    throw new HeroError('not_found', `There is no machine \`${name}\`. ${known}`);
  }

  private connect(record: MachineRecord): void {
    const machine = new Machine(this.parts, record, this.loginTo(record.id));
    this.joined.set(record.name, machine);
    machine.start();
  }

  private loginTo(account: string): Login {
    const { host, port } = this.parts.listen;
    const servers = hostAndPort({ host: ANYWHERE.includes(host) ? '127.0.0.1' : host, port });
    return { servers, certificate: this.certificate.cert, user: hubUserIn(account), pass: this.password };
  }

  /** A spent ticket keeps its login until it expires, so that a second use can be told why it fails. */
  private logins(): Logins {
    const all = this.parts.tables.allMachines();
    return {
      password: this.password,
      machines: all.flatMap(({ id, publicKey }) => (publicKey ? { id, publicKey } : [])),
      tickets: all.flatMap(({ id, ticket }) => (ticket ? { id, password: ticket.password } : [])),
    };
  }

  private async tidy(): Promise<void> {
    const { tables, now } = this.parts;
    tables.prune(now() - COMMAND_MEMORY_MS);
    const expired = tables.allMachines().filter(({ ticket }) => ticket && ticket.expiresAt <= now());
    for (const { id, name, publicKey } of expired) {
      const record = publicKey && this.joined.get(name)?.record;
      if (record) tables.machines.set(id, Object.assign(record, { ticket: undefined }));
      else tables.machines.delete(id);
    }
    if (expired.length > 0) await this.server.reload();
  }
}

/** It is valid whatever a machine's clock says. */
async function createCertificate(): Promise<{ cert: string; key: string }> {
  const { generate } = await import('selfsigned');
  const { cert, private: key } = await generate([{ name: 'commonName', value: SERVER_NAME }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date('1970-01-01'),
    notAfterDate: new Date('2199-01-01'),
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: SERVER_NAME }] }],
  });
  return { cert, key };
}

/** Where others may reach a server that listens here. */
function addressesOf({ host, port }: Address): Address[] {
  if (!ANYWHERE.includes(host)) return [{ host, port }];
  const own = Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    .filter(({ internal, family }) => !internal && family === 'IPv4');
  return [...own.map(({ address }) => address), hostname()].map((each) => ({ host: each, port }));
}

function hostAndPort({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}
