import type { Update } from '../views.js';
import { api, connection, openSocket } from './api.js';

const RECONNECT_MS = 1000;
/** The server says something every five seconds. A phone that slept, or a daemon that hangs, closes nothing. */
const SILENCE_MS = 15_000;

/** Called with each update, and with nothing after a gap in which anything may have changed. */
const listeners = new Set<(update?: Update) => void>();

export async function stayConnected(): Promise<void> {
  const again = (): void => {
    if (connection.value === 'signed-out') return;
    connection.set('lost');
    setTimeout(stayConnected, RECONNECT_MS);
  };
  // A socket that is refused does not say why, so a request asks first.
  if (!(await api('sign-in', undefined, SILENCE_MS).catch(() => undefined))) return again();

  const socket = openSocket('updates');
  let silence = setTimeout(giveUp, SILENCE_MS);
  function giveUp(): void {
    clearTimeout(silence);
    socket.onclose = null;
    socket.close();
    again();
  }
  socket.onopen = () => {
    connection.set('live');
    refresh();
  };
  socket.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(giveUp, SILENCE_MS);
    const update: Update = JSON.parse(data);
    for (const listener of listeners) listener(update);
  };
  socket.onclose = giveUp;
}

/** Has every page load again, for a change that the journal does not announce. */
export function refresh(): void {
  for (const listener of listeners) listener();
}

export interface Following {
  /** Only this session's updates count. */
  session?: string;
  /** The least time between two loads. */
  restMs: number;
}

/** Calls `load` now and after updates, never twice at once. Returns a function that stops it. */
export function follow(load: () => Promise<void>, { session, restMs }: Following): () => void {
  let wanted = false;
  let busy = false;

  async function listener(update?: Update): Promise<void> {
    if (update && session && !update.sessions.includes(session)) return;
    wanted = true;
    if (busy) return;
    busy = true;
    while (wanted && listeners.has(listener)) {
      wanted = false;
      await load();
      await new Promise((resolve) => setTimeout(resolve, restMs));
    }
    busy = false;
  }

  listeners.add(listener);
  void listener();
  return () => listeners.delete(listener);
}
