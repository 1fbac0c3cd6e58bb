// The nats-server that a hub runs: its config, and its process.

import { type ChildProcess, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import writeFileAtomic from 'write-file-atomic';
import type { Address } from '../../config/settings.js';
import { timeoutSignal } from '../../domain/async.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { checkNats, findNats } from '../../host/nats.js';
import { MACHINE_PERMISSIONS, PIECE_BYTES, STREAM_BYTES } from '../link.js';
import { joinSubject } from '../ticket.js';

export const MOST_MACHINES = 200;
const ACCOUNT_BYTES = 3 * STREAM_BYTES;
const RESTART_MS = 500;
const RETRY_MS = 3000;
const RELOAD_MS = 10_000;

/** The server ends with the hub, even one that is killed: that closes descriptor 3 with no line to read. */
const WITH_THE_HUB = '(read -r _ <&3 || kill -9 $$) >/dev/null 2>&1 & exec "$0" --config "$1" 3<&-';

export interface Logins {
  /** The hub's own, in every account. */
  password: string;
  machines: { id: string; publicKey: string }[];
  tickets: { id: string; password: string }[];
}

interface Options {
  folder: string;
  listen: Address;
  certificate: { cert: string; key: string };
  env: Record<string, string>;
  logins(): Logins;
  log: Logger;
}

/** The hub's user in a machine's account, or in the one that tickets lead to. */
export const hubUserIn = (account: string): string => `hub_${account}`;
export const TICKETS = 'tickets';

export class NatsServer {
  private child?: ChildProcess;
  private readonly said = new EventEmitter();
  private readonly inTurn = pLimit(1);
  private isReady = false;
  private failure?: string;

  constructor(private readonly options: Options) {}

  /** Keeps it running until `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const failure = await this.runOnce(signal).catch(messageOf);
      if (failure && failure !== this.failure && !signal.aborted)
        this.options.log.error(`No machine can reach this hub. ${failure}`);
      this.failure = failure;
      await delay(failure ? RETRY_MS : RESTART_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** Resolves once the logins of this moment are in force. Connections of those that are gone are closed by then. */
  async reload(): Promise<void> {
    if (!this.isReady && !this.failure) await this.next('ready');
    await this.inTurn(async () => {
      if (this.failure) throw new HeroError('unavailable', this.failure);
      await this.writeConfig();
      const reloaded = this.next('reloaded');
      this.child?.kill('SIGHUP');
      await reloaded;
    });
  }

  async findings(): Promise<Finding[]> {
    const program = await checkNats(this.options.env);
    if (!this.failure || program.level === 'problem') return [program];
    const fix = 'Set HERO_FLEET_LISTEN to an address of this machine, with a port that is free.';
    return [program, { level: 'problem', subject: 'fleet', detail: this.failure, fix }];
  }

  private async next(event: 'ready' | 'reloaded'): Promise<void> {
    await once(this.said, event, { signal: timeoutSignal(RELOAD_MS) }).catch(() => {
      throw new HeroError(
        'unavailable',
        this.failure ?? 'nats-server does not answer. `hero doctor` may say why.',
      );
    });
  }

  /** Resolves when it has ended, with the reason if it never became ready. */
  private async runOnce(signal: AbortSignal): Promise<string | undefined> {
    const { folder, env, log } = this.options;
    const check = await checkNats(env);
    if (check.level === 'problem') return `${check.detail} ${check.fix}`;
    await this.inTurn(() => this.writeConfig());

    const child = spawn(
      '/bin/sh',
      ['-c', WITH_THE_HUB, (await findNats(env)) ?? '', join(folder, 'nats.json')],
      {
        cwd: '/',
        env: {},
        stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
        signal,
        killSignal: 'SIGKILL',
      },
    );
    this.child = child;
    let last = '';
    if (child.stderr)
      createInterface({ input: child.stderr }).on('line', (line) => {
        log.debug(`nats-server: ${line}`);
        if (!line.includes('[INF]')) last = line.replace(/^.*\[[A-Z]{3}] /, '');
        if (line.endsWith('[INF] Reloaded server configuration')) this.said.emit('reloaded');
        if (!line.endsWith('[INF] Server is ready')) return;
        this.isReady = true;
        this.failure = undefined;
        this.said.emit('ready');
      });
    await new Promise((resolve) =>
      child.on('error', () => child.pid ?? resolve(undefined)).on('exit', resolve),
    );
    const lifeline = child.stdio[3];
    if (lifeline && 'end' in lifeline) lifeline.on('error', () => {}).end('\n');
    const wasReady = this.isReady;
    this.isReady = false;
    return wasReady ? undefined : `nats-server did not start: ${last}`;
  }

  /** All that a reload reads, under absolute paths: the folder may have been deleted under the running server. */
  private async writeConfig(): Promise<void> {
    const { folder, listen, logins, certificate } = this.options;
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFileAtomic(join(folder, 'tls.pem'), `${certificate.cert}\n${certificate.key}`, {
      mode: 0o600,
    });
    await writeFileAtomic(
      join(folder, 'nats.json'),
      JSON.stringify(configOf(folder, listen, logins()), null, 2),
      {
        mode: 0o600,
      },
    );
  }
}

/** Each machine has an account of its own, so it cannot name any subject of another's. */
function configOf(folder: string, { host, port }: Address, { password, machines, tickets }: Logins): object {
  const ofTickets = tickets.map(({ id, password }) => ({
    user: id,
    password,
    permissions: { publish: [joinSubject(id)], subscribe: [`_INBOX.${id}.>`] },
  }));
  const accounts = machines.map(({ id, publicKey }) => [
    id,
    {
      jetstream: { max_mem: ACCOUNT_BYTES, max_file: 0, max_streams: 2, max_consumers: 2 },
      limits: { max_connections: 16, max_subscriptions: 64 },
      users: [
        { user: hubUserIn(id), password },
        { nkey: publicKey, permissions: MACHINE_PERMISSIONS },
      ],
    },
  ]);
  return {
    host,
    port,
    tls: { cert_file: join(folder, 'tls.pem'), key_file: join(folder, 'tls.pem'), timeout: 10 },
    authorization: { timeout: 10 },
    max_payload: PIECE_BYTES + 1024,
    max_pending: 4 * STREAM_BYTES,
    ping_interval: '10s',
    // A reload cannot raise these, so there is room for every machine from the start. Nothing is set aside.
    jetstream: {
      store_dir: join(folder, 'store'),
      max_memory_store: MOST_MACHINES * ACCOUNT_BYTES,
      max_file_store: 1024 * 1024,
    },
    accounts: {
      [TICKETS]: {
        limits: { max_connections: 64 },
        users: [{ user: hubUserIn(TICKETS), password }, ...ofTickets],
      },
      ...Object.fromEntries(accounts),
    },
  };
}
