import { randomUUID } from 'node:crypto';
import { WebSocketServer } from 'ws';

const RETRY_DELAYS_MS = [0, 60_000, 300_000];
const MAX_CONNECTIONS = 10;
const REFRESH_GRACE_MS = 10_000;

/** Slack's side of Socket Mode: connections, envelopes, acknowledgements and retries. */
export class SocketHub {
  /** Envelopes that are waiting for an acknowledgement or a retry, or that Slack gave up on. */
  unacked = [];
  /** Every envelope written to a socket. */
  envelopes = [];
  losingEvents = false;
  #server = new WebSocketServer({ noServer: true, autoPong: false });
  #links = new Set();
  #tickets = new Set();
  #waiting = new Map();
  #timers = new Set();
  #closed = false;

  constructor(options, appId, changed) {
    this.options = options;
    this.appId = appId;
    this.changed = changed;
  }

  get connections() {
    return [...this.#links].filter((link) => !link.retired && !link.silent).length;
  }

  get openSockets() {
    return this.#links.size;
  }

  ticket() {
    const ticket = randomUUID();
    this.#tickets.add(ticket);
    return ticket;
  }

  upgrade(request, stream, head) {
    const ticket = new URL(request.url, 'http://slack').searchParams.get('ticket');
    if (!this.#tickets.delete(ticket)) return void stream.destroy();
    this.#server.handleUpgrade(request, stream, head, (socket) => this.#greet(socket));
  }

  /** With no connection open the schedule runs all the same: Slack flushes nothing on reconnect. */
  sendEvent(payload, firstAttempt = 0) {
    if (this.losingEvents) return;
    const pending = { type: 'events_api', payload };
    this.unacked.push(pending);
    const attempt = (retry_attempt) => {
      const retry_reason = retry_attempt ? 'timeout' : '';
      const retry = () => {
        const delay = RETRY_DELAYS_MS[retry_attempt];
        if (delay !== undefined)
          this.#after(delay / this.options.retryScale, () => attempt(retry_attempt + 1));
      };
      this.#send({ ...pending, accepts_response_payload: false, retry_attempt, retry_reason }, pending).catch(
        retry,
      );
    };
    attempt(firstAttempt);
  }

  /** Commands and clicks are sent once. Resolves with the acknowledgement's payload. */
  request(type, payload) {
    const pending = { type, payload };
    this.unacked.push(pending);
    return this.#send({ ...pending, accepts_response_payload: true }, pending);
  }

  cut() {
    for (const link of this.#links) link.socket.terminate();
    this.#links.clear();
  }

  /** The sockets stay open and Slack still picks them, but nothing passes either way. */
  silence() {
    for (const link of this.#links) link.silent = true;
  }

  /** Slack no longer counts or picks the sockets, and their other ends are not told. */
  forget() {
    this.#links.clear();
  }

  disconnect(reason) {
    for (const link of this.#links) this.#retire(link, reason);
  }

  close() {
    this.#closed = true;
    for (const timer of this.#timers) clearTimeout(timer);
    this.cut();
    this.#server.close();
  }

  #retire(link, reason) {
    link.retired = true;
    link.socket.send(JSON.stringify({ type: 'disconnect', reason, debug_info: { host: 'stand-in' } }));
    this.#after(REFRESH_GRACE_MS, () => link.socket.terminate());
  }

  #greet(socket) {
    const link = { socket, silent: false, retired: false };
    this.#links.add(link);
    socket.on('error', () => socket.terminate());
    socket.on('close', () => this.#links.delete(link));
    socket.on('ping', (data) => link.silent || socket.pong(data));
    socket.on('message', (data) => {
      if (link.silent) return;
      const { envelope_id, payload } = JSON.parse(String(data));
      this.#waiting.get(envelope_id)?.(payload);
    });
    if (this.#links.size > MAX_CONNECTIONS) return this.#retire(link, 'too_many_websockets');
    const debug_info = { host: 'stand-in', build_number: 1, approximate_connection_time: 18060 };
    const connection_info = { app_id: this.appId };
    socket.send(
      JSON.stringify({ type: 'hello', num_connections: this.#links.size, debug_info, connection_info }),
    );
    this.changed({ kind: 'connect' });
  }

  #send(fields, pending) {
    const open = [...this.#links];
    const fresh = open.filter((link) => !link.retired);
    const candidates = fresh.length > 0 ? fresh : open;
    const link = candidates[Math.floor(Math.random() * candidates.length)];
    if (!link) return Promise.reject(new Error('dispatch_failed: no app is connected to the Slack stand-in'));

    const envelope = { envelope_id: randomUUID(), ...fields };
    this.envelopes.push(envelope);
    if (!link.silent) link.socket.send(JSON.stringify(envelope));
    return new Promise((resolve, reject) => {
      const { ackTimeoutMs } = this.options;
      const timer = this.#after(ackTimeoutMs, () => {
        this.#waiting.delete(envelope.envelope_id);
        reject(new Error(`operation_timeout: the app did not acknowledge within ${ackTimeoutMs} ms`));
      });
      this.#waiting.set(envelope.envelope_id, (payload) => {
        clearTimeout(timer);
        this.#timers.delete(timer);
        this.#waiting.delete(envelope.envelope_id);
        this.unacked.splice(this.unacked.indexOf(pending), 1);
        this.changed({ kind: 'ack', envelope });
        resolve(payload);
      });
    });
  }

  #after(ms, action) {
    if (this.#closed) return undefined;
    const timer = setTimeout(() => {
      this.#timers.delete(timer);
      action();
    }, ms);
    this.#timers.add(timer);
    return timer;
  }
}
