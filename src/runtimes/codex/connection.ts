import { once } from 'node:events';
import { connect } from 'node:net';
import WebSocket from 'ws';
import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { type RpcId, rpcIdSchema } from './protocol.js';

/** The app-server answers in milliseconds, unless it is suspended or starting MCP servers. */
const TIMEOUT_MS = 60_000;

/** Codex records it as the originator of each thread that the server starts. */
export const CLIENT_NAME = 'hero';

const messageSchema = z.object({
  id: rpcIdSchema.optional(),
  method: z.string().optional(),
  params: z.unknown().optional(),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).optional(),
});

/** A notification or, with an id, a request from the server. */
export interface Incoming {
  id?: RpcId;
  method: string;
  params?: unknown;
}

/** The app-server turned a call down, so it had no effect. After any other error, that is unknown. */
export class Refusal extends HeroError {
  constructor(readonly reason: string) {
    super('unavailable', `Codex refused: ${reason}`);
  }
}

/** One JSON-RPC connection to an app-server. */
export class Connection {
  /** What the server has sent unasked, oldest first. The owner takes messages out. */
  readonly inbox: Incoming[] = [];
  private readonly socket: WebSocket;
  private readonly calls = new Map<RpcId, PromiseCallbacks>();
  private lastId = 0;

  /** `onActivity` is called when the inbox grows, and when the connection closes. */
  constructor(socketPath: string, onActivity: () => void) {
    this.socket = new WebSocket('ws://localhost/', {
      createConnection: () => connect(socketPath),
      perMessageDeflate: false,
      handshakeTimeout: TIMEOUT_MS,
    });
    // Every error is followed by a close.
    this.socket.on('error', () => {});
    this.socket.on('close', () => {
      for (const call of this.calls.values()) call.reject(lost());
      onActivity();
    });
    this.socket.on('message', (data) => {
      this.receive(data.toString());
      if (this.inbox.length > 0) onActivity();
    });
  }

  get isOpen(): boolean {
    return this.socket.readyState === WebSocket.OPEN;
  }

  async open(): Promise<void> {
    await once(this.socket, 'open').catch((cause: unknown) => Promise.reject(lost(cause)));
    await this.call('initialize', {
      clientInfo: { name: CLIENT_NAME, version: '1' },
      // Permission profiles and thread settings are behind this switch.
      capabilities: { experimentalApi: true },
    });
    this.socket.send(JSON.stringify({ method: 'initialized' }));
  }

  async call(method: string, params: object): Promise<unknown> {
    if (!this.isOpen) throw lost();
    const id = ++this.lastId;
    const timer = setTimeout(() => this.close(), TIMEOUT_MS);
    try {
      return await new Promise((resolve, reject) => {
        this.calls.set(id, { resolve, reject });
        this.socket.send(JSON.stringify({ id, method, params }));
      });
    } finally {
      clearTimeout(timer);
      this.calls.delete(id);
    }
  }

  /** Answers a request, and resolves once the server has read the answer. */
  async respond(id: RpcId, result: object): Promise<void> {
    this.socket.send(JSON.stringify({ id, result }));
    await this.call('thread/loaded/list', {});
  }

  close(): void {
    this.socket.terminate();
  }

  private receive(text: string): void {
    const message = parseJson(messageSchema, text);
    if (!message) return;

    const { id, method, params, result, error } = message;
    const call = id === undefined ? undefined : this.calls.get(id);
    if (method) this.inbox.push({ id, method, params });
    else if (error) call?.reject(new Refusal(error.message));
    else call?.resolve(result);
  }
}

interface PromiseCallbacks {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

function lost(cause?: unknown): HeroError {
  return new HeroError('unavailable', 'Codex is not answering. Try again in a moment.', { cause });
}
