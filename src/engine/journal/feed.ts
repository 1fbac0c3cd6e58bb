import type { LinkedEntry } from '../../api/conversation.js';
import type { Batch, Cursor, Engine } from '../../api/engine.js';
import type { Entry, JournalQuery } from '../../domain/events.js';
import type { Store } from '../store.js';

/** An `output` entry can hold 256 KB. */
const BATCH_ENTRIES = 50;
const LINKED_TO_INPUT = /^(input\.(?!queued|held)|turn\.started)/;

/** Serves `Engine.follow`. It needs only the database, so it also works while the daemon is down. */
export class JournalFeed implements Pick<Engine, 'follow'> {
  constructor(private readonly store: Store) {}

  async follow(cursor: Cursor, signal?: AbortSignal): Promise<Batch> {
    const deadline = performance.now() + (cursor.waitMs ?? 0);
    let batch = this.batchAfter(cursor);
    const isEmpty = ({ entries, sessions, next }: Batch): boolean =>
      entries.length + sessions.length === 0 && !(cursor.sessionsOnly && next.after > cursor.after);
    while (isEmpty(batch) && !signal?.aborted && performance.now() < deadline) {
      await this.store.journal.changed(deadline - performance.now(), signal);
      if (signal?.aborted) break;
      batch = this.batchAfter(batch.next);
    }
    return batch;
  }

  entries(query: JournalQuery): LinkedEntry[] {
    return this.store.journal.read(query).map((entry) => ({ ...entry, ...this.linksOf(entry) }));
  }

  private batchAfter(cursor: Cursor): Batch {
    const { journal, drafts, sessions } = this.store;
    const { after, sessionId, kinds, draftsAfter, sessionsOnly } = cursor;
    // Read first, since another process may append meanwhile.
    const last = journal.lastSeq();
    const query = { after, before: last + 1, sessionId, kinds, limit: BATCH_ENTRIES };
    const entries = sessionsOnly || after >= last ? [] : this.entries(query);
    const more = entries.length === BATCH_ENTRIES;
    const hasDrafts = draftsAfter !== undefined && !more;
    const drafted = hasDrafts ? drafts.changedAfter(draftsAfter) : [];
    const changed = sessionsOnly
      ? journal.sessionsAfter(after)
      : entries.flatMap((entry) => entry.sessionId ?? []);
    const ids = [...new Set([...changed, ...drafted])].filter((id) => id === (sessionId ?? id));
    const shown: Batch['drafts'] = {};
    for (const id of sessionsOnly ? [] : ids) {
      const draft = drafted.includes(id) && drafts.get(id);
      if (draft) shown[id] = draft;
    }
    return {
      entries,
      drafts: shown,
      sessions: ids.flatMap((id) => sessions.get(id) ?? []),
      next: {
        ...cursor,
        after: more ? (entries.at(-1)?.seq ?? after) : Math.max(after, last),
        draftsAfter: hasDrafts ? drafts.version : draftsAfter,
      },
      more,
    };
  }

  private linksOf({ sessionId = '', traceId, event }: Entry): Omit<LinkedEntry, keyof Entry> {
    if (event.kind === 'request.opened')
      return { isSettled: this.store.requests.get(sessionId, event.requestId)?.status !== 'open' };
    if (event.kind === 'request.answered' || event.kind === 'request.closed') {
      const { request, answer, answeredBy } = this.store.requests.get(sessionId, event.requestId) ?? {};
      return {
        asked: request && { request, given: answer && answeredBy && { answer, by: answeredBy.actor } },
      };
    }
    const queued = LINKED_TO_INPUT.test(event.kind) && this.store.journal.queuedIn(traceId);
    return queued ? { queued } : {};
  }
}
