// Serves `Engine.read`. Each count is answered from an index, however long the journal is.

import type { Logger } from 'pino';
import type { Queries, SessionInfo } from '../api/engine.js';
import type { AuditEntry, JournalQuery } from '../domain/events.js';
import type { Session, SessionId } from '../domain/session.js';
import { TRANSITIONS } from '../domain/session.js';
import type { TmuxServer } from '../host/tmux/server.js';
import { identifyBridge } from './bridge/identity.js';
import type { Services } from './commands/command.js';
import type { Dispatcher } from './commands/dispatcher.js';
import { JournalFeed } from './journal/feed.js';
import type { Journal } from './journal/journal.js';
import { lastRollback } from './journal/rollback.js';
import { indexedThrough, SearchIndex } from './journal/search.js';
import { verifyChain } from './journal/verify.js';
import type { Store } from './store.js';

const STRIDE_ENTRIES = 20_000;

export interface EngineParts {
  services: Services;
  dispatcher: Dispatcher;
  tmux: TmuxServer;
  heartbeatAt(): number | undefined;
  log: Logger;
}

type Answers = {
  [Name in keyof Queries]: (
    ...args: Parameters<Queries[Name]>
  ) => ReturnType<Queries[Name]> | Promise<ReturnType<Queries[Name]>>;
};

export function queriesOf({ services, dispatcher, tmux, heartbeatAt, log }: EngineParts): Answers {
  const { store, runtimes, settings } = services;
  const { db, journal } = store;
  const countOf = (sql: string, ...values: unknown[]): number =>
    db.get<{ n: number }>(`SELECT count(*) AS n FROM ${sql}`, ...values)?.n ?? 0;
  return {
    about: () => ({
      runtimes: [...runtimes.values()].map(({ name, inputKind }) => ({ runtime: name, inputKind })),
      fullDiskVerbs: dispatcher.fullDiskVerbs,
      rollback: lastRollback(store),
    }),
    sessions: (filter) => sessionsIn(store, filter),
    topics: ({ ids }) => Object.fromEntries(ids.map((id) => [id, topicOf(store, id)])),
    draft: ({ id }) => store.drafts.get(id),
    entries: (query) => new JournalFeed(store).entries(query),
    audit: (query) => auditPage(journal, query),
    search: ({ words, limit, before }) => new SearchIndex(db).find(words, limit, before),
    chain: () => verifyChain(store),
    figures: () => ({
      lastSeq: journal.lastSeq(),
      indexedSeq: indexedThrough(store),
      heartbeatAt: heartbeatAt(),
      sessions: Object.fromEntries(
        Object.keys(TRANSITIONS).map((state) => [state, countOf('sessions WHERE state = ?', state)]),
      ),
      openRequests: store.requests.sessionsWith('open').length,
      waitingInputs: countOf('inputs WHERE doc IS NOT NULL'),
    }),
    turns: (stretches) =>
      stretches.map(({ since, until }) =>
        countOf(
          `journal WHERE kind = 'turn.started' AND seq >= ? AND seq < ?`,
          journal.seqAt(since),
          journal.seqAt(until),
        ),
      ),
    bridgeCaller: (proof) => identifyBridge(proof, { sessionsDir: settings().paths.sessions, tmux, log }),
  };
}

function sessionsIn(
  store: Store,
  { id, startedIn, archived }: Parameters<Queries['sessions']>[0],
): SessionInfo[] {
  const { sessions, requests, inputs } = store;
  const found = (): (Session | undefined)[] => {
    if (id !== undefined) return [sessions.get(id)];
    if (startedIn !== undefined) return [sessions.byTraceId(startedIn)];
    return archived ? sessions.inState('archived') : sessions.current();
  };
  const busy = new Set(sessions.withWorkWaiting());
  return found()
    .filter((session) => session !== undefined)
    .map((session) => ({
      ...session,
      requests: busy.has(session.id)
        ? requests.open(session.id).map(({ id, request }) => ({ id, request }))
        : [],
      waitingInputs: busy.has(session.id) ? inputs.countWaiting(session.id) : 0,
      launchedAt: sessions.bookkeeping(session.id).launchedAt,
    }));
}

/** Only if it was among the session's first entries. */
function topicOf({ db }: Store, id: SessionId): string | undefined {
  return db.get<{ text: string }>(
    `SELECT substr(body ->> 'text', 1, 160) AS text FROM journal
     WHERE seq IN (SELECT seq FROM journal WHERE session_id = ? ORDER BY seq LIMIT 30)
       AND +kind IN ('input.queued', 'prompt.typed') AND body IS NOT NULL ORDER BY seq LIMIT 1`,
    id,
  )?.text;
}

/** Reads a stretch at a time, since two filters that seldom meet can lead through the whole journal. */
async function auditPage(
  journal: Journal,
  { since, until, limit = 50, ...query }: JournalQuery,
): Promise<AuditEntry[]> {
  // Times become bounds on `seq`, which every index of the journal can use.
  let after = Math.max(query.after ?? 0, since === undefined ? 0 : journal.seqAt(since) - 1);
  let before = Math.min(query.before ?? Infinity, journal.seqAt((until ?? Infinity) + 1));
  const entries: AuditEntry[] = [];
  while (after + 1 < before && entries.length < limit) {
    const stretch = query.newestFirst
      ? { after: Math.max(after, before - STRIDE_ENTRIES - 1), before }
      : { after, before: Math.min(before, after + STRIDE_ENTRIES + 1) };
    entries.push(...journal.readAudit({ ...query, ...stretch, limit: limit - entries.length }));
    if (query.newestFirst) before -= STRIDE_ENTRIES;
    else after += STRIDE_ENTRIES;
    await new Promise(setImmediate);
  }
  return entries;
}
