import type { Engine, Report } from '../api/engine.js';
import { HERO } from '../domain/actor.js';
import { HeroError, messageOf } from '../domain/errors.js';
import { storageError } from '../store/database.js';
import { JournalFeed } from './journal/feed.js';
import type { EngineParts } from './queries.js';
import { queriesOf } from './queries.js';
import { SessionRecord } from './sessions/record.js';
import type { Store } from './store.js';
import { openStream } from './streams.js';

/** The engine of this machine. */
export function localEngine(parts: EngineParts): Engine {
  const { store } = parts.services;
  const feed = new JournalFeed(store);
  const queries = queriesOf(parts);
  async function explaining<Result>(work: () => Result | Promise<Result>): Promise<Result> {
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
    follow: (cursor, signal) => explaining(() => feed.follow(cursor, signal)),
    read: (name, ...args) => explaining(() => Reflect.apply(queries[name], undefined, args)),
    open: (stream) => explaining(() => openStream(stream, parts)),
    report: (report) => explaining(() => storeReport(store, report)),
  };
}

async function storeReport(store: Store, report: Report): Promise<void> {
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
      return snapshots.discard(report.sessionId, report.snapshot);
  }
}
