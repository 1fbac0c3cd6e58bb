import { once } from 'node:events';
import { link, lstat, mkdir, readlink, realpath, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { lazyPackage } from '../../config/lazy-package.js';
import { codeOf, HeroError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { errorInWords } from '../kit/plain-words.js';
import { type RpcId, rpcIdSchema } from './protocol.js';

const ws = lazyPackage<typeof import('ws')>('ws');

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
    super('unavailable', `Codex refused: ${errorInWords(reason)}`);
  }
}

/** Nothing can connect to the server any more, whether or not it still runs. */
export class SocketGone extends HeroError {
  constructor(cause?: unknown) {
    super('unavailable', 'Hero cannot reach Codex, whose socket is gone. Try again in a moment.', { cause });
  }
}

/** One JSON-RPC connection to an app-server. */
export class Connection {
  /** What the server has sent unasked, oldest first. The owner takes messages out. */
  readonly inbox: Incoming[] = [];
  private readonly socket: WebSocket;
  private readonly calls = new Map<RpcId, { resolve(result: unknown): void; reject(error: Error): void }>();
  private lastId = 0;

  /** `onActivity` is called when the inbox grows, and when the connection closes. */
  constructor(socketPath: string, onActivity = () => {}) {
    this.socket = new (ws().WebSocket)('ws://localhost/', {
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
    return this.socket.readyState === this.socket.OPEN;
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

function lost(cause?: unknown): HeroError {
  return new HeroError('unavailable', 'Codex is not answering. Try again in a moment.', { cause });
}

// Codex 0.177 puts its socket in `codex-daemon-UID` under the system's temp folder, whatever TMPDIR is, and makes the
// path that it was given a symbolic link to it. A cleaner may remove the socket, so Hero keeps a hard link to it.

export const listenPathIn = (dir: string) => join(dir, 'codex.sock');
const hardLinkIn = (dir: string) => join(dir, 'codex.sock.link');

/**
 * The server's socket, put back if it was removed. The path is Codex's own, which is short enough to connect to
 * however deep `dir` is, and is the one that the TUI knows.
 */
export async function socketOf(dir: string): Promise<string> {
  try {
    const socket = await realpath(listenPathIn(dir)).catch(() => putBack(dir));
    await assertPrivate(dirname(socket));
    // This fails if the link is there already, or if the two folders are on different filesystems.
    await link(socket, hardLinkIn(dir)).catch(() => {});
    return socket;
  } catch (cause) {
    throw new SocketGone(cause);
  }
}

/** Removes what an earlier server left in the session's folder. */
export async function forgetSocket(dir: string): Promise<void> {
  for (const path of [listenPathIn(dir), hardLinkIn(dir)]) await rm(path, { force: true });
}

async function putBack(dir: string): Promise<string> {
  const socket = await readlink(listenPathIn(dir));
  await mkdir(dirname(socket), { recursive: true, mode: 0o700 });
  await assertPrivate(dirname(socket));
  await link(hardLinkIn(dir), socket).catch((error: unknown) => {
    if (codeOf(error) !== 'EEXIST') throw error;
  });
  return socket;
}

/** Once a cleaner has removed the folder, any user can make one of that name. */
async function assertPrivate(folder: string): Promise<void> {
  const found = await lstat(folder);
  if (found.isDirectory() && found.uid === process.getuid?.() && !(found.mode & 0o022)) return;
  throw new Error(`Other users can write to ${folder}.`);
}
