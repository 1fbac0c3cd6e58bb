import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import type { WebSocket, WebSocketServer } from 'ws';
import type { Access } from './access.js';
import type { DashboardContext } from './context.js';
import { showTerminal } from './terminal.js';
import { pushUpdates } from './updates.js';

/** The most that may be pasted into a terminal at once. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
/** How soon a browser that was signed out loses its sockets. */
const RECHECK_MS = 1000;

/** Takes the dashboard's WebSockets. Returns a function that closes them all. */
export function acceptSockets(server: Server, context: DashboardContext, access: Access): () => void {
  let sockets: WebSocketServer | undefined;

  async function upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): Promise<void> {
    const { headers } = request;
    const refuse = (status: string): void =>
      void stream.end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`);
    if (!headers.origin || !access.isFromHere(headers)) return refuse('403 Forbidden');
    const [path = '', query] = (request.url ?? '').split('?');
    const isSignedIn = (): boolean => access.isSignedIn(headers, new URLSearchParams(query).get('key') ?? '');
    if (!isSignedIn()) return refuse('401 Unauthorized');
    const serve = serverOf(path, context);
    if (!serve) return refuse('404 Not Found');

    const { WebSocketServer } = await import('ws');
    sockets ??= new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES });
    sockets.handleUpgrade(request, stream, head, (socket) => {
      const recheck = setInterval(() => {
        if (socket.readyState === socket.OPEN && !isSignedIn()) socket.terminate();
      }, RECHECK_MS);
      socket.on('close', () => clearInterval(recheck)).on('error', () => socket.terminate());
      serve(socket);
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

function serverOf(path: string, context: DashboardContext): ((socket: WebSocket) => void) | undefined {
  if (path === '/api/updates') return (socket) => pushUpdates(socket, context.store);
  const [, id, mode] = /^\/api\/sessions\/([\w-]+)\/terminal\/(view|control)$/.exec(path) ?? [];
  if (id && mode) return (socket) => void showTerminal(socket, context, id.toLowerCase(), mode === 'control');
  return undefined;
}
