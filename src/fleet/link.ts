// Messages between the hub and one machine, through the two JetStream streams of that machine's account.
//
// The streams are in memory, and only hold what is on its way: each side sends again from its own SQLite. A link
// that may have lost a message closes, and the next one starts afresh.

import { setTimeout as delay } from 'node:timers/promises';
import {
  AckPolicy,
  DiscardPolicy,
  JetStreamApiError,
  type JetStreamClient,
  type JsMsg,
  jetstream,
  jetstreamManager,
  RetentionPolicy,
  StorageType,
} from '@nats-io/jetstream';
import {
  type ConnectionOptions,
  connect,
  headers,
  type NatsConnection,
  nanos,
  nuid,
} from '@nats-io/transport-node';
import pLimit from 'p-limit';
import { sha256 } from '../domain/digest.js';

/** The name in the hub's certificate, whatever its address. */
export const SERVER_NAME = 'hero-hub';
export const PIECE_BYTES = 128 * 1024;
export const STREAM_BYTES = 4 * 1024 * 1024;
/** For the message that is partly received: room for its files, in base64. */
const MOST_HELD_BYTES = 48 * 1024 * 1024;
const WINDOW = 16;
const STREAM_FULL = 10077;
const ROOM_POLL_MS = 20;
const PING_MS = 5000;

/** Each stream, its one subject and its one consumer share a name. */
const STREAMS = { hub: { sends: 'down', reads: 'up' }, machine: { sends: 'up', reads: 'down' } } as const;
type Side = keyof typeof STREAMS;

/**
 * The consumers push, within a window of unacknowledged pieces. nats-server 2.9 silently drops a pull that expires as
 * a message arrives, which stalls the link for seconds.
 */
const TO_MACHINE = 'to-machine';

/** All that a machine's login may do. It cannot write to the hub's stream, or change either. */
export const MACHINE_PERMISSIONS = {
  publish: ['up', '$JS.ACK.down.>'],
  subscribe: [TO_MACHINE, '_INBOX.machine.>'],
};

export type Login = Pick<ConnectionOptions, 'servers' | 'user' | 'pass' | 'authenticator'> & {
  /** The hub's, as PEM. No other is trusted. */
  certificate: string;
};

/** One attempt. The connection closes when it breaks. */
export function dial({ certificate: ca, ...login }: Login, inbox: string): Promise<NatsConnection> {
  const tls = { ca, servername: SERVER_NAME };
  return connect({
    ...login,
    tls,
    inboxPrefix: `_INBOX.${inbox}`,
    reconnect: false,
    noRandomize: true,
    ignoreClusterUpdates: true,
    noEcho: true,
    noAsyncTraces: true,
    timeout: PING_MS,
    pingInterval: PING_MS,
  });
}

export class Link {
  /** New for each connection. */
  readonly id = nuid.next();
  private readonly streams: JetStreamClient;
  private sent = 0;
  private readonly longInTurn = pLimit(1);
  private held = { from: '', bytes: 0, messages: new Map<string, Uint8Array[]>() };

  private constructor(
    private readonly connection: NatsConnection,
    private readonly side: Side,
    /** The subject on which it gets its pieces. */
    private readonly inbox: string,
  ) {
    this.streams = jetstream(connection, { timeout: 60_000 });
  }

  static async open(login: Login, side: Side): Promise<Link> {
    // A machine could have the server send replies to a subject that it knew, past the window.
    const inbox = side === 'hub' ? `to-hub.${sha256(`inbox ${login.pass}`)}` : TO_MACHINE;
    const link = new Link(await dial(login, side), side, inbox);
    try {
      if (side === 'hub') await link.createStreams();
      return link;
    } catch (error) {
      await link.close();
      throw error;
    }
  }

  /**
   * A long message goes in pieces, between which short ones can pass. Long ones take turns, since together they could
   * be more than the other side holds. It waits while the stream is full.
   */
  async send(message: object): Promise<void> {
    const bytes = Buffer.from(JSON.stringify(message));
    await (bytes.length > PIECE_BYTES
      ? this.longInTurn(() => this.sendPieces(bytes))
      : this.sendPieces(bytes));
  }

  private async sendPieces(bytes: Buffer): Promise<void> {
    const number = ++this.sent;
    try {
      for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
        const isLast = start + PIECE_BYTES >= bytes.length;
        await this.publish(
          bytes.subarray(start, start + PIECE_BYTES),
          `${this.id} ${number} ${isLast ? 'last' : 'more'}`,
        );
      }
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Each piece that arrives: as the text of the message that it ends, or else as nothing. Throws if one was lost. */
  async *receive(onListening: () => void = () => {}): AsyncGenerator<string | undefined> {
    const consumer = await this.streams.consumers.getBoundPushConsumer({ deliver_subject: this.inbox });
    const pieces = await consumer.consume();
    onListening();
    let last: number | undefined;
    for await (const piece of pieces) {
      const { deliverySequence } = piece.info;
      if (last !== undefined && deliverySequence !== last + 1) throw new Error('A message was lost.');
      last = deliverySequence;
      yield this.assemble(piece);
      piece.ack();
    }
  }

  /** Drops what the hub had sent to the machine's earlier connection. */
  async dropUnread(): Promise<void> {
    await (await this.streams.jetstreamManager(false)).streams.purge(STREAMS.hub.sends);
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async createStreams(): Promise<void> {
    const manager = await jetstreamManager(this.connection);
    const existing = await manager.streams.list().next();
    for (const name of Object.values(STREAMS.hub)) {
      // A server that is at the account's limit refuses to add one even if it is there.
      const state = existing.find(({ config }) => config.name === name)?.state;
      if (!state)
        await manager.streams.add({
          name,
          subjects: [name],
          storage: StorageType.Memory,
          retention: RetentionPolicy.Workqueue,
          discard: DiscardPolicy.New,
          max_bytes: STREAM_BYTES,
          max_msgs: 10_000,
          duplicate_window: nanos(1000),
        });
      await manager.streams.purge(name);
      if (state?.consumer_count) continue;
      await manager.consumers.add(name, {
        durable_name: name,
        deliver_subject: name === STREAMS.hub.reads ? this.inbox : TO_MACHINE,
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(600_000),
        max_deliver: 1,
        max_ack_pending: WINDOW,
      });
    }
  }

  private async publish(bytes: Uint8Array, label: string): Promise<void> {
    const header = headers();
    header.set('Piece', label);
    for (;;) {
      try {
        await this.streams.publish(STREAMS[this.side].sends, bytes, { headers: header });
        return;
      } catch (error) {
        if (!(error instanceof JetStreamApiError && error.code === STREAM_FULL)) throw error;
        await delay(ROOM_POLL_MS);
      }
    }
  }

  private assemble({ headers, data }: JsMsg): string | undefined {
    const [from = '', number = '', place] = (headers?.get('Piece') ?? '').split(' ');
    if (from !== this.held.from) this.held = { from, bytes: 0, messages: new Map() };
    const { held } = this;
    const pieces = held.messages.get(number) ?? [];
    pieces.push(data);
    // A short piece counts as a whole one, which bounds their number too.
    held.bytes += PIECE_BYTES;
    if (held.bytes > MOST_HELD_BYTES) throw new Error('A message is too long.');
    if (place !== 'last') return void held.messages.set(number, pieces);
    held.messages.delete(number);
    held.bytes -= pieces.length * PIECE_BYTES;
    return Buffer.concat(pieces).toString();
  }
}
