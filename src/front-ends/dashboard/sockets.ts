import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import type { WebSocket, WebSocketServer } from 'ws';
import type { Engine } from '../../api/engine.js';
import { batchesAfter } from '../../api/journal-reader.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import type { Access } from './access.js';
import { type DashboardContext, operator } from './context.js';
import type { Update } from './views.js';
import { TERMINAL_FINISHED } from './views.js';

/** The most that may be pasted into a terminal at once. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
/** How soon a browser that was signed out loses its sockets. */
const RECHECK_MS = 1000;
/** A proxy closes a connection that is quiet for a minute, as an idle terminal's is. */
const PING_MS = 25_000;
/** Changes that come closer together than this are sent as one. */
const GATHER_MS = 60;
/** The heartbeat and Slack's health change without a journal entry. */
const TICK_MS = 5000;
/** Past this much unsent output, the terminal is not read. */
const MAX_UNSENT_BYTES = 256 * 1024;
/** A close frame has room for 123 bytes. */
const MAX_REASON_CHARACTERS = 100;

/** Takes the dashboard's WebSockets. Returns a function that closes them all. */
export function acceptSockets(server: Server, context: DashboardContext, access: Access): () => void {
  let sockets: WebSocketServer | undefined;

  async function upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): Promise<void> {
    const { headers } = request;
    const refuse = (status: string): void =>
      void stream.end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`);
    if (!headers.origin || !access.isFromHere(headers)) return refuse('403 Forbidden');
    const [path = '', query] = (request.url ?? '').split('?');
    // A page gives its key as the subprotocol, since some proxies drop the query of an upgrade.
    const key = new URLSearchParams(query).get('key') ?? headers['sec-websocket-protocol'];
    const isSignedIn = (): boolean => access.isSignedIn(headers, key);
    if (!isSignedIn()) return refuse('401 Unauthorized');
    const [, id, mode] = /^\/api\/sessions\/([\w-]+)\/terminal\/(view|control)$/.exec(path) ?? [];
    if (!id && path !== '/api/updates') return refuse('404 Not Found');

    const { WebSocketServer } = await import('ws');
    sockets ??= new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES });
    sockets.handleUpgrade(request, stream, head, (socket) => {
      const recheck = setInterval(() => {
        try {
          if (socket.readyState === socket.OPEN && !isSignedIn()) socket.terminate();
        } catch {
          // The database cannot say who is signed in.
          socket.terminate();
        }
      }, RECHECK_MS);
      const ping = setInterval(() => socket.ping(), PING_MS);
      socket.on('error', () => socket.terminate());
      socket.on('close', () => {
        clearInterval(recheck);
        clearInterval(ping);
      });
      if (id) void showTerminal(socket, context.engine, id.toLowerCase(), mode === 'control' ? mode : 'view');
      else pushUpdates(socket, context.engine).catch(() => socket.terminate());
    });
  }

  server.on('upgrade', (request, stream, head) => {
    stream.on('error', () => stream.destroy());
    upgrade(request, stream, head).catch((error: unknown) => {
      context.log.error({ err: error }, 'A dashboard socket failed');
      stream.destroy();
    });
  });
  return () => {
    for (const socket of sockets?.clients ?? []) socket.terminate();
  };
}

/** Tells a browser which sessions changed. It holds nothing worth resuming: each page keeps its own cursor. */
async function pushUpdates(socket: WebSocket, engine: Engine): Promise<void> {
  const closed = new AbortController();
  socket.on('close', () => closed.abort());
  const { lastSeq: after } = await engine.read('figures');
  const start = { after, draftsAfter: 0, sessionsOnly: true, waitMs: TICK_MS };
  for await (const { sessions } of batchesAfter(engine, start, closed.signal)) {
    const update: Update = { sessions: sessions.map(({ id }) => id) };
    // A browser that has stopped reading gets it all at once when it is back.
    await new Promise((sent) => socket.send(JSON.stringify(update), sent));
    await delay(GATHER_MS);
    if (closed.signal.aborted) return;
  }
}

async function showTerminal(
  socket: WebSocket,
  engine: Engine,
  sessionId: SessionId,
  mode: 'view' | 'control',
): Promise<void> {
  try {
    const terminal = await engine.open({ name: 'terminal', sessionId, mode, caller: operator() });
    if (socket.readyState !== socket.OPEN) return void terminal.destroy();
    terminal.setEncoding('utf8').on('data', (text: string) => {
      socket.send(text, () => terminal.resume());
      if (socket.bufferedAmount > MAX_UNSENT_BYTES) terminal.pause();
    });
    terminal
      .on('end', () => socket.close(TERMINAL_FINISHED, 'The terminal was closed.'))
      .on('error', () => socket.close());
    socket.on('message', (keys) => terminal.write(keys.toString())).on('close', () => terminal.destroy());
  } catch (error) {
    if (error instanceof HeroError && error.code === 'unavailable') return socket.close();
    const reason = messageOf(error).replace(/[^ -~]/g, '?');
    socket.close(TERMINAL_FINISHED, reason.slice(0, MAX_REASON_CHARACTERS));
  }
}
