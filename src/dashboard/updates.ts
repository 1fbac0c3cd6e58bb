import type { WebSocket } from 'ws';
import type { SessionId } from '../domain/session.js';
import { sessionsChangedAfter } from '../store/figures.js';
import type { Store } from '../store/store.js';
import type { Update } from './views.js';

/** Changes that come closer together than this are told as one. */
const GATHER_MS = 60;
/** The heartbeat and Slack's health change without a journal entry. */
const TICK_MS = 5000;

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
