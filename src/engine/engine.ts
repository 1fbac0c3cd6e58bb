import { join } from 'node:path';
import { Duplex, Readable, Writable } from 'node:stream';
import type { Logger } from 'pino';
import type { Engine, Queries, Report, SessionInfo, Stream } from '../api/engine.js';
import { HERO } from '../domain/actor.js';
import { HeroError, messageOf } from '../domain/errors.js';
import type { AuditEntry, JournalQuery } from '../domain/events.js';
import { type Session, type SessionId, TRANSITIONS } from '../domain/session.js';
import { PANE_SIZE } from '../domain/terminal.js';
import { readSpool } from '../host/capture/spool.js';
import type { TmuxServer } from '../host/tmux/server.js';
import { spoolDirOf } from '../host/tmux/session-panes.js';
import { storageError } from '../store/database.js';
import { identifyBridge } from './bridge/identity.js';
import type { Services } from './commands/command.js';
import type { Dispatcher } from './commands/dispatcher.js';
import { allMachines, allRepos, hubOf } from './commands/machines.js';
import { JournalFeed } from './journal/feed.js';
import type { Journal } from './journal/journal.js';
import { indexedThrough, SearchIndex } from './journal/search.js';
import { verifyChain } from './journal/verify.js';
import { infoOf, ScheduleTable } from './schedules/table.js';
import { SessionRecord } from './sessions/record.js';
import type { Store } from './store.js';

const STRIDE_ENTRIES = 20_000;

interface EngineParts {
  services: Services;
  dispatcher: Dispatcher;
  tmux: TmuxServer;
  heartbeatAt(): number | undefined;
  log: Logger;
}

/** The engine of this machine. */
export function localEngine(parts: EngineParts): Engine {
  const { store } = parts.services;
  const feed = new JournalFeed(store);
  const queries = queriesOf(parts, feed);
  async function withHeroErrors<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (cause) {
      if (cause instanceof HeroError) throw cause;
      throw (
        storageError(cause, store.path) ??
        new HeroError('internal', store.redact(messageOf(cause)), { cause })
      );
    }
  }
  return {
    run: (command) => parts.dispatcher.run(command),
    follow: (cursor, signal) => withHeroErrors(() => feed.follow(cursor, signal)),
    read: (name, ...args) => withHeroErrors(() => Reflect.apply(queries[name], undefined, args)),
    open: (stream) => withHeroErrors(() => openStream(stream, parts)),
    report: (report) => withHeroErrors(() => storeReport(parts.services, report)),
  };
}

type Answers = {
  [Name in keyof Queries]: (
    ...args: Parameters<Queries[Name]>
  ) => ReturnType<Queries[Name]> | Promise<ReturnType<Queries[Name]>>;
};

/** Serves `Engine.read`. Each count is answered from an index, however long the journal is. */
function queriesOf(
  { services, dispatcher, tmux, heartbeatAt, log }: EngineParts,
  feed: JournalFeed,
): Answers {
  const { store, runtimes, settings } = services;
  const { db, journal } = store;
  const countOf = (sql: string, ...values: unknown[]): number =>
    db.get<{ n: number }>(`SELECT count(*) AS n FROM ${sql}`, ...values)?.n ?? 0;
  return {
    about: () => ({
      runtimes: [...runtimes.values()].map(({ name, inputKind }) => ({ runtime: name, inputKind })),
      fullDiskVerbs: dispatcher.fullDiskVerbs,
      rollback: store.state.get('rollback'),
    }),
    sessions: (filter) => sessionsIn(services, filter),
    machines: () => (services.fleet ? allMachines(services) : []),
    repos: () => allRepos(services),
    topics: ({ ids }) => Object.fromEntries(ids.map((id) => [id, topicOf(store, id)])),
    names: ({ ids }) => Object.fromEntries(ids.map((id) => [id, services.threads.nameOf(id)])),
    schedules: () => new ScheduleTable(db).all().map(infoOf),
    draft: ({ id }) => store.drafts.get(id),
    entries: (query) => feed.entries(query),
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
  { store, fleet }: Services,
  { id, startedIn, archived }: Parameters<Queries['sessions']>[0],
): SessionInfo[] {
  const { sessions, requests } = store;
  const found = (): (Session | undefined)[] => {
    if (id !== undefined) return [sessions.get(id)];
    if (startedIn !== undefined) return [sessions.byTraceId(startedIn)];
    return archived ? sessions.archived() : sessions.everywhere();
  };
  const busy = new Set(sessions.withWorkWaiting());
  const all = found().filter((session) => session !== undefined);
  const online = all.some(({ machine }) => machine) ? fleet?.online() : undefined;
  return all.map((session) => ({
    ...session,
    requests: (busy.has(session.id) ? requests.pending(session.id) : [])
      .filter(({ status }) => status === 'open')
      .map(({ id, request }) => ({ id, request })),
    waitingInputs: busy.has(session.id) || session.machine ? store.waitingInputs(session) : 0,
    isOffline: session.machine && !session.endedAt ? !online?.has(session.machine) : undefined,
    launchedAt: sessions.bookkeeping(session.id).launchedAt,
  }));
}

/** Only if it was among the session's first entries. */
function topicOf({ db }: Store, id: SessionId): string | undefined {
  return db.get<{ text: string }>(
    `SELECT substr(body ->> 'text', 1, 160) AS text FROM journal
     WHERE seq IN (SELECT seq FROM journal WHERE session_id = ? ORDER BY seq LIMIT 30)
       AND +kind IN ('input.queued', 'prompt.typed') AND json_valid(body) ORDER BY seq LIMIT 1`,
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

/** Serves `Engine.open`. */
async function openStream(stream: Stream, { services, dispatcher, tmux }: EngineParts): Promise<Duplex> {
  const { store, settings } = services;
  const { id: session, machine } = new SessionRecord(store, stream.sessionId).session;
  if (stream.name === 'raw')
    await dispatcher.run({ caller: stream.caller, verb: 'download', input: { session, transcript: 'raw' } });
  if (stream.name === 'terminal')
    await dispatcher.run({ caller: stream.caller, verb: 'terminal', input: { session, mode: stream.mode } });
  if (machine) return hubOf(services).open(stream);

  if (stream.name === 'file') {
    const content = await store.snapshots.read(session, stream.snapshot);
    if (!content) throw new HeroError('not_found', 'That file is gone.');
    return readOnly(Readable.from([content], { objectMode: false }));
  }
  if (stream.name === 'raw') {
    return readOnly(
      Readable.from(readSpool(spoolDirOf(join(settings().paths.sessions, session))), { objectMode: false }),
    );
  }
  const viewer = stream.mode === 'view';
  return runInTerminal(tmux.attachCommand(session, { viewer }), settings().environment, viewer);
}

function readOnly(readable: Readable): Duplex {
  return Duplex.from({ readable, writable: new Writable({ write: (_bytes, _encoding, done) => done() }) });
}

/**
 * The terminal has the pane's own size, so it never resizes it. While the stream is not read, tmux is made to
 * wait. It then skips ahead, and the session never does wait.
 */
async function runInTerminal(
  [program = 'tmux', ...args]: string[],
  { PATH, LANG }: Record<string, string>,
  ignoresKeys: boolean,
): Promise<Duplex> {
  const { spawn } = await import('node-pty');
  const terminal = spawn(program, args, {
    name: 'xterm-256color',
    cols: PANE_SIZE.columns,
    // One more for tmux's status line.
    rows: PANE_SIZE.rows + 1,
    cwd: '/',
    env: { PATH, ...(LANG && { LANG }) },
  });
  let exited = false;
  const stream = new Duplex({
    read: () => terminal.resume(),
    write(keys: Buffer, _encoding, done) {
      if (!ignoresKeys && !exited) terminal.write(keys);
      done();
    },
    destroy(error, done) {
      if (!exited) terminal.kill();
      done(error);
    },
  });
  terminal.onData((text) => stream.push(text) || terminal.pause());
  terminal.onExit(() => {
    exited = true;
    stream.push(null);
  });
  return stream;
}

async function storeReport({ store, fleet }: Services, report: Report): Promise<void> {
  const { journal, sessions, snapshots } = store;
  switch (report.type) {
    case 'audit':
      return journal.audit(report.sessionId, report.event, report.cause);
    case 'notices': {
      const { sessionId, notices, traceId } = report;
      const earlier = traceId ? journal.read({ traceId, kinds: ['notice'] }) : [];
      if (earlier.some((entry) => entry.sessionId === sessionId && entry.actor.via === 'hero')) return;
      return store.transaction(() => {
        for (const notice of notices) journal.append(sessionId, notice, { actor: HERO, traceId });
      });
    }
    case 'thread': {
      const { origin } = new SessionRecord(store, report.sessionId).session;
      return sessions.update(report.sessionId, { origin: origin && { ...origin, thread: report.thread } });
    }
    case 'file':
      if (sessions.get(report.sessionId)?.machine) return fleet?.discard(report.sessionId, report.snapshot);
      return snapshots.discard(report.sessionId, report.snapshot);
  }
}
