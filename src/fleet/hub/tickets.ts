import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { nkeys } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import { z } from 'zod';
import { HeroError, messageOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { HOUR_MS } from '../../domain/time.js';
import type { Store } from '../../engine/store.js';
import { dial, type Login } from '../link.js';
import { mismatchOf, OWN_VERSION } from '../protocol.js';
import { joinSubject } from '../ticket.js';
import { MOST_MACHINES } from './nats-server.js';
import { versionedSchema } from './schemas.js';
import type { FleetTables, MachineRecord } from './tables.js';

const TICKET_MS = HOUR_MS;
const RETRY_MS = 100;
const MOST_WAITING_JOINS = 100;

const joinSchema = versionedSchema
  .omit({ link: true })
  .extend({ publicKey: z.string().regex(/^U[A-Z2-7]{55}$/) });

/** Gives out tickets, and lets each be spent once. */
export class Tickets {
  /** Resolves once the hub answers those who come with one. */
  answering = Promise.resolve();

  constructor(
    private readonly parts: { store: Store; tables: FleetTables; log: Logger; now(): number },
    /** Resolves once the machine's key is in force. */
    private readonly onJoined: (machine: MachineRecord) => Promise<void>,
  ) {}

  /** It takes the place of an unspent one for that name. */
  issue(name: string, owner?: string): Required<Pick<MachineRecord, 'id' | 'ticket'>> {
    const { store, tables, now } = this.parts;
    if (tables.allMachines().some((each) => each.name === name && each.publicKey))
      throw new HeroError(
        'wrong_state',
        `\`${name}\` has joined already. Choose another name, or first run \`hero fleet remove ${name}\`.`,
      );
    const others = tables.allMachines().filter((each) => each.name !== name);
    if (others.length >= MOST_MACHINES)
      throw new HeroError(
        'limit_reached',
        `A hub takes ${MOST_MACHINES} machines and tickets. Remove one first.`,
      );

    const ticket = { password: randomBytes(24).toString('hex'), expiresAt: now() + TICKET_MS };
    const id = `m${randomBytes(8).toString('hex')}`;
    store.transaction(() => {
      for (const each of tables.allMachines()) if (each.name === name) tables.machines.delete(each.id);
      tables.machines.set(id, { id, name, owner, ticket });
    });
    return { id, ticket };
  }

  /** Answers those who come with a ticket, until `signal` aborts. */
  async answer(login: Login, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      let onAnswering = (): void => {};
      this.answering = new Promise((resolve) => {
        onAnswering = resolve;
      });
      let connection = await dial(login, 'hub').catch(() => undefined);
      while (!connection && !signal.aborted) {
        await delay(RETRY_MS);
        connection = await dial(login, 'hub').catch(() => undefined);
      }
      // Whoever asks too often only ends the subscription, which is then made again.
      const requests = connection?.subscribe(joinSubject('*'), { max: MOST_WAITING_JOINS });
      await connection?.flush().catch(() => {});
      onAnswering();
      try {
        for await (const request of requests ?? []) {
          const answer = await this.admit(
            request.subject.slice(joinSubject('').length),
            request.string(),
          ).catch((error: unknown) => ({ error: messageOf(error) }));
          request.respond(JSON.stringify(answer));
          await delay(RETRY_MS);
        }
      } catch (error) {
        this.parts.log.debug(`The connection for tickets broke: ${messageOf(error)}`);
      }
      await connection?.close();
    }
  }

  /** Swaps a ticket for the machine's own key. Asking again with the same key is no second use. */
  private async admit(id: string, text: string): Promise<{ name: string }> {
    const { store, tables, now } = this.parts;
    const record = tables.machines.get(id);
    const asked = parseJson(joinSchema, text);
    const again = 'Get a new one on the hub, with `hero fleet ticket <name>`.';
    if (!record?.ticket || record.ticket.expiresAt <= now())
      throw new Error(`This ticket has expired. ${again}`);
    if (!asked)
      throw new Error(
        `The hub runs Hero ${OWN_VERSION.version}, and cannot read this request. Upgrade Hero on the hub.`,
      );
    const { name } = record;
    const { publicKey } = asked;
    const mismatch = mismatchOf(name, asked, OWN_VERSION);
    if (mismatch) throw new Error(mismatch);
    if (record.publicKey === publicKey) return { name };
    if (record.publicKey)
      throw new Error(
        `This ticket has been used. If that was not you, run \`hero fleet remove ${name}\` on the hub. ${again}`,
      );
    // Either would make the server refuse its whole config.
    nkeys.fromPublic(publicKey);
    if (tables.allMachines().some((each) => each.publicKey === publicKey))
      throw new Error("That key is another machine's.");

    const joined = { ...record, publicKey };
    store.transaction(() => {
      tables.machines.set(id, joined);
      store.journal.append(
        undefined,
        { kind: 'daemon', what: `let ${name} join` },
        { actor: { via: 'hero', id: 'fleet' } },
      );
    });
    await this.onJoined(joined);
    return { name };
  }
}
