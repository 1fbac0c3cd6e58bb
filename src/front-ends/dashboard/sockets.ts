import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import type { WebSocket, WebSocketServer } from 'ws';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { sessionsChangedAfter } from '../../engine/journal/figures.js';
import type { Store } from '../../engine/store.js';
import { PANE_SIZE } from '../../host/tmux/panes.js';
import type { Access } from './access.js';
import { type DashboardContext, operator } from './context.js';
import type { Update } from './views.js';

/** The most that may be pasted into a terminal at once. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
/** How soon a browser that was signed out loses its sockets. */
const RECHECK_MS = 1000;
/** Changes that come closer together than this are told as one. */
const GATHER_MS = 60;
/** The heartbeat and Slack's health change without a journal entry. */
const TICK_MS = 5000;
/** Past this much unsent output, tmux is made to wait. It then skips ahead, and the session never does wait. */
const MAX_UNSENT_BYTES = 256 * 1024;
/** A close with this code has words for the user as its reason. After any other, the page connects again. */
const FINISHED = 4000;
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

/** Tells a browser which sessions changed. It holds nothing worth resuming: each page keeps its own cursor. */
export function pushUpdates(socket: WebSocket, store: Store): void {
  const drafted = new Set<SessionId>();
  let seq = store.journal.lastSeq();
  let timer: NodeJS.Timeout | undefined;

  function push(): void {
    timer = undefined;
    // A browser that has stopped reading gets it all at once when it is back.
    if (socket.readyState !== socket.OPEN || socket.bufferedAmount > 0) return;
    const update: Update = { sessions: [...new Set([...drafted, ...sessionsChangedAfter(store, seq)])] };
    seq = store.journal.lastSeq();
    drafted.clear();
    socket.send(JSON.stringify(update));
  }

  function wake(): void {
    timer ??= setTimeout(push, GATHER_MS);
  }

  const ticks = setInterval(wake, TICK_MS);
  const subscriptions = [
    store.journal.subscribe(wake),
    store.drafts.subscribe((id) => {
      drafted.add(id);
      wake();
    }),
  ];
  socket.on('close', () => {
    clearInterval(ticks);
    clearTimeout(timer);
    for (const unsubscribe of subscriptions) unsubscribe();
  });
}

/** Joins a socket to `tmux attach`. The terminal has the pane's own size, so neither mode resizes it. */
export async function showTerminal(
  socket: WebSocket,
  context: DashboardContext,
  id: SessionId,
  control: boolean,
): Promise<void> {
  try {
    await context.gateway.run('terminal', { session: id, mode: control ? 'control' : 'view' }, operator());
    const { spawn } = await import('node-pty');
    if (socket.readyState !== socket.OPEN) return;

    const [program = 'tmux', ...args] = context.tmux.attachCommand(id, { viewer: !control });
    const { PATH, LANG } = context.settings().environment;
    const terminal = spawn(program, args, {
      name: 'xterm-256color',
      cols: PANE_SIZE.columns,
      // One more for tmux's status line.
      rows: PANE_SIZE.rows + 1,
      cwd: '/',
      env: { PATH, ...(LANG && { LANG }) },
    });
    let exited = false;

    terminal.onData((text) => {
      socket.send(text, () => terminal.resume());
      if (socket.bufferedAmount > MAX_UNSENT_BYTES) terminal.pause();
    });
    terminal.onExit(() => {
      exited = true;
      socket.close(FINISHED, 'The terminal was closed.');
    });
    if (control) socket.on('message', (keys) => exited || terminal.write(keys.toString()));
    socket.on('close', () => exited || terminal.kill());
  } catch (error) {
    if (error instanceof HeroError && error.code === 'unavailable') return socket.close();
    socket.close(
      FINISHED,
      messageOf(error)
        .replace(/[^ -~]/g, '?')
        .slice(0, MAX_REASON_CHARACTERS),
    );
  }
}
