import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import type { Draft } from '../domain/events.js';
import type { Session, SessionId } from '../domain/session.js';
import type { Database } from '../store/database.js';
import { type Conversation, type ConversationEvent, fold, type LinkedEntry } from './conversation.js';
import type { About, Batch, Cursor, Engine } from './engine.js';

/** A batch of large entries gives way to the event loop after this long. */
const SLICE_MS = 10;
const WAIT_MS = 20_000;
const RETRY_MS = 1000;

type Source = Pick<Engine, 'follow'>;

/** One batch after another. With `waitMs` it goes on until `signal` aborts; else it ends at the journal's end. */
export async function* batchesAfter(
  engine: Source,
  start: Cursor,
  signal?: AbortSignal,
): AsyncGenerator<Batch> {
  for (let cursor = start; ; ) {
    const batch = await engine.follow(cursor, signal);
    if (signal?.aborted) return;
    yield batch;
    if (batch.more) await nextTurn();
    else if (!cursor.waitMs) return;
    cursor = batch.next;
  }
}

/** What has happened in one session so far, each event with the entry that it comes from. */
export async function* conversationAfter(
  engine: Source,
  start: Cursor & { sessionId: SessionId },
): AsyncGenerator<{ event: ConversationEvent; entry: LinkedEntry }> {
  const conversation: Conversation = {};
  for await (const { entries } of batchesAfter(engine, start)) {
    for (const entry of entries) for (const event of fold(conversation, entry)) yield { event, entry };
  }
}

export interface JournalHandler {
  /** Names its cursor. */
  name: string;
  kinds: string[];
  /** Both are called in a transaction, and get the session as it is now. */
  onEntry(entry: LinkedEntry, session: Session): void;
  onDraft?(draft: Draft, session: Session): void;
}

/** Hands on each entry of a session once: the cursor is committed together with what the handler stores. */
export class JournalReader {
  private draftsAfter?: number;

  constructor(
    private readonly engine: Source,
    private readonly db: Database,
    private readonly handler: JournalHandler,
  ) {
    if (handler.onDraft) this.draftsAfter = 0;
  }

  /** Reads to the journal's end, and with `waitMs` on until `signal` aborts. Calls must not overlap. */
  async read(waitMs = 0, signal?: AbortSignal): Promise<void> {
    const { name, kinds } = this.handler;
    const start = { after: this.db.cursors.get(name) ?? 0, kinds, draftsAfter: this.draftsAfter, waitMs };
    for await (const batch of batchesAfter(this.engine, start, signal)) {
      const sessions = new Map(batch.sessions.map((session) => [session.id, session]));
      const unread = [...batch.entries];
      while (!this.db.transaction(() => this.applySlice(batch, unread, sessions))) {
        await nextTurn();
        if (signal?.aborted) return;
      }
      this.draftsAfter = batch.next.draftsAfter;
    }
  }

  /** Reads until `signal` aborts. After a failure it goes on from the stored cursor. */
  async run(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    while (!signal.aborted) {
      await this.read(WAIT_MS, signal).catch(async (error: unknown) => {
        if (!signal.aborted) onError(error);
        await delay(RETRY_MS, undefined, { signal }).catch(() => {});
      });
    }
  }

  /** Takes entries off `unread`. True once the whole batch is applied. */
  private applySlice(batch: Batch, unread: LinkedEntry[], sessions: Map<SessionId, Session>): boolean {
    const { db, handler } = this;
    const deadline = performance.now() + SLICE_MS;
    for (let entry = unread.shift(); entry; entry = unread.shift()) {
      const session = sessions.get(entry.sessionId ?? '');
      if (session) handler.onEntry(entry, session);
      if (performance.now() < deadline) continue;
      db.cursors.set(handler.name, entry.seq);
      return false;
    }
    for (const session of sessions.values()) {
      const draft = batch.drafts[session.id];
      if (draft) handler.onDraft?.(draft, session);
    }
    if (batch.next.after !== db.cursors.get(handler.name)) db.cursors.set(handler.name, batch.next.after);
    return true;
  }
}

/** Has a front end mend its own tables, once for each rollback. `name` is that of the cursor that remembers. */
export function afterRollback(db: Database, name: string, { rollback }: About, mend: () => void): void {
  if (!rollback || db.cursors.get(name) === rollback.foundAt) return;
  db.transaction(() => {
    mend();
    db.cursors.set(name, rollback.foundAt);
  });
}
