import { pino } from 'pino';
import { Indexer } from '../../src/engine/journal/search.js';
import { Store } from '../../src/engine/store.js';
import { chainWriter } from './chain-writer.js';

export const PAST_SESSIONS = 1000;
const ENTRY_GAP_MS = 200;

export const pastId = (number: number): string => `s${`${number % PAST_SESSIONS}`.padStart(5, '0')}`;

/** Writes stopped sessions, and `rows` entries of made-up turns spread over them. No daemon may be running. */
export function fillHistory(path: string, cwd: string, rows: number): void {
  const store = new Store(path);
  const start = Date.now() - rows * ENTRY_GAP_MS;
  const common = {
    runtime: 'claude',
    inputKind: 'prose',
    repo: 'app',
    cwd,
    profile: 'workspace',
    owner: 'local',
    phase: 'stopped',
    state: 'closed',
    createdAt: start,
  };

  store.db.pragma('cache_size = -500000');
  store.transaction(() => {
    for (let n = 0; n < PAST_SESSIONS; n++)
      store.sessions.insert({ ...common, id: pastId(n), activeAt: start + n });

    const append = chainWriter(store);
    for (let turn = 0, written = 0; written < rows; turn++) {
      const head = { session_id: pastId(turn), via: 'cli', actor: 'local', trail: `cli:${turn}` } as const;
      for (const event of eventsOf(turn))
        append({ ...head, kind: event.kind, at: start + ++written * ENTRY_GAP_MS }, event);
    }
  });
  const indexer = new Indexer(store, pino());
  while (indexer.slice());
  store.close();
}

function eventsOf(turn: number) {
  const turnId = `t${turn}`;
  return [
    { kind: 'input.queued', inputId: turn, text: `run the tests of module${turn}` },
    { kind: 'input.dispatched', inputId: turn },
    { kind: 'input.accepted', inputId: turn },
    { kind: 'turn.started', turnId },
    { kind: 'session.state', from: 'idle', to: 'running' },
    {
      kind: 'message',
      turnId,
      messageId: turnId,
      markdown: `All **${turn % 97} tests** of \`module${turn}\` pass.`,
    },
    { kind: 'turn.ended', turnId, outcome: 'done' },
    { kind: 'session.state', from: 'running', to: 'idle' },
  ];
}
