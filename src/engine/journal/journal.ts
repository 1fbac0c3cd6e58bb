import type { Actor, Cause } from '../../domain/actor.js';
import { sha256 } from '../../domain/digest.js';
import type { Entry, HeroEvent } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import type { Statements } from '../../store/database.js';
import { type Redact, redactedJson } from '../../store/redact-strings.js';

const DEFAULT_PAGE = 200;

export interface JournalQuery {
  sessionId?: SessionId;
  actor?: string;
  trail?: string;
  kinds?: string[];
  /** Entries with a higher `seq`. */
  after?: number;
  /** Entries with a lower `seq`. */
  before?: number;
  /** Times in milliseconds, both inclusive. */
  since?: number;
  until?: number;
  /** 200 by default. An `output` entry can hold 256 KB, so read in pages. */
  limit?: number;
  newestFirst?: boolean;
}

/** What is left of an event after retention. `gist` is its verb or answer, if it had one. */
export interface PrunedEvent {
  kind: string;
  pruned: true;
  gist?: string;
}

export type AuditEntry = Omit<Entry, 'event'> & { event: HeroEvent | PrunedEvent };

type ScanQuery = Omit<JournalQuery, 'limit' | 'newestFirst'>;

/** The one append-only, redacted, hash-chained log. */
export class Journal {
  private readonly listeners = new Set<() => void>();
  private waking = false;

  constructor(
    private readonly sql: Statements,
    private readonly redact: Redact,
  ) {}

  /** Returns the entry's `seq`. Call it inside the transaction that makes the change it tells of. */
  append(sessionId: SessionId | undefined, event: HeroEvent, cause: Cause): number {
    const body = redactedJson(event, this.redact);
    return this.sql.transaction(() => {
      const row = {
        seq: this.lastSeq() + 1,
        at: Date.now(),
        session_id: sessionId ?? null,
        kind: event.kind,
        via: cause.actor.via,
        actor: cause.actor.id,
        trail: cause.trail ?? null,
        body_hash: sha256(body),
      };
      this.sql.run(
        `INSERT INTO journal (seq, at, session_id, kind, via, actor, trail, body_hash, hash, body)
         VALUES (:seq, :at, :session_id, :kind, :via, :actor, :trail, :body_hash, :hash, :body)`,
        { ...row, hash: chainHash(this.head(), row), body },
      );
      this.wakeReaders();
      return row.seq;
    });
  }

  /** The highest number ever given out, even if someone has removed that entry since. */
  lastSeq(): number {
    return this.sql.get<{ seq: number }>(`SELECT seq FROM sqlite_sequence WHERE name = 'journal'`)?.seq ?? 0;
  }

  head(): string {
    return this.last().hash;
  }

  last(): { seq: number; hash: string } {
    return (
      this.sql.get('SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1') ?? { seq: 0, hash: CHAIN_START }
    );
  }

  hashAt(seq: number): string | undefined {
    return this.sql.get<{ hash: string }>('SELECT hash FROM journal WHERE seq = ?', seq)?.hash;
  }

  hasHash(hash: string): boolean {
    return this.sql.get('SELECT 1 FROM journal WHERE hash = ?', hash) !== undefined;
  }

  /** One page of entries. Those whose text was pruned are left out. */
  read(query: JournalQuery = {}): Entry[] {
    const rows = this.select<JournalRow & { body: string }>(query, 'body IS NOT NULL');
    return rows.map((row) => ({ ...headOf(row), event: JSON.parse(row.body) }));
  }

  /** Like `read`, with the pruned entries too. */
  readAudit(query: JournalQuery = {}): AuditEntry[] {
    return this.select<JournalRow>(query, 'TRUE').map((row) => ({
      ...headOf(row),
      event:
        row.body === null ? { kind: row.kind, pruned: true, gist: this.gistOf(row) } : JSON.parse(row.body),
    }));
  }

  private gistOf({ seq, session_id, kind }: JournalRow): string | undefined {
    if (!/^(command|request)/.test(kind)) return undefined;
    const sql = `SELECT body -> 'gists' ->> :key AS gist FROM journal INDEXED BY journal_by_kind
      WHERE kind = 'journal.pruned' AND seq > :seq AND session_id IS :session_id AND gist IS NOT NULL LIMIT 1`;
    return this.sql.get<{ gist: string }>(sql, { key: `$."${seq}"`, seq, session_id })?.gist;
  }

  private select<Row>(query: JournalQuery, condition: string): Row[] {
    const filters: [string, unknown][] = [
      ['session_id = ?', query.sessionId],
      ['actor = ?', query.actor],
      ['trail = ?', query.trail],
      ['seq > ?', query.after],
      ['seq < ?', query.before],
      ['at >= ?', query.since],
      ['at <= ?', query.until],
    ];
    const used = filters.filter(([, value]) => value !== undefined);
    const conditions = [condition, ...used.map(([filter]) => filter)];
    if (query.kinds) {
      // The plus keeps SQLite on the narrower index of a session or a trail.
      const column = query.sessionId || query.trail ? '+kind' : 'kind';
      conditions.push(`${column} IN (${query.kinds.map(() => '?').join()})`);
    }
    return this.sql.all<Row>(
      `SELECT * FROM journal WHERE ${conditions.join(' AND ')} ORDER BY seq ${query.newestFirst ? 'DESC' : ''} LIMIT +?`,
      ...used.map(([, value]) => value),
      ...(query.kinds ?? []),
      query.limit ?? DEFAULT_PAGE,
    );
  }

  /** Every matching entry, oldest first, giving way to the event loop between pages. */
  scan(query: ScanQuery = {}): AsyncGenerator<Entry> {
    return inPages(query, (page) => this.read(page));
  }

  scanAudit(query: ScanQuery = {}): AsyncGenerator<AuditEntry> {
    return inPages(query, (page) => this.readAudit(page));
  }

  /** Calls back soon after new entries are committed. The listener reads them itself, and must not throw. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Resolves at the next commit, or after `timeoutMs`. */
  changed(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        unsubscribe();
        resolve();
      };
      const timer = setTimeout(finish, timeoutMs).unref();
      const unsubscribe = this.subscribe(finish);
    });
  }

  private wakeReaders(): void {
    if (this.waking) return;
    this.waking = true;
    setImmediate(() => {
      this.waking = false;
      for (const listener of this.listeners) listener();
    });
  }
}

function headOf(row: JournalRow): Omit<Entry, 'event'> {
  return {
    seq: row.seq,
    at: row.at,
    sessionId: row.session_id ?? undefined,
    actor: { via: row.via, id: row.actor },
    trail: row.trail ?? undefined,
  };
}

async function* inPages<Item extends { seq: number }>(
  query: ScanQuery,
  read: (query: JournalQuery) => Item[],
): AsyncGenerator<Item> {
  let after = query.after;
  for (;;) {
    const page = read({ ...query, after, limit: 50 });
    if (page.length === 0) return;
    yield* page;
    after = page.at(-1)?.seq;
    await new Promise(setImmediate);
  }
}

export interface JournalRow {
  seq: number;
  at: number;
  session_id: string | null;
  kind: string;
  via: Actor['via'];
  actor: string;
  trail: string | null;
  body_hash: string;
  hash: string;
  body: string | null;
}

/** What the first entry is chained to. */
export const CHAIN_START = '0'.repeat(64);

export function chainHash(previous: string, row: Omit<JournalRow, 'hash' | 'body'>): string {
  const { seq, at, session_id, kind, via, actor, trail, body_hash } = row;
  return sha256(JSON.stringify([previous, seq, at, session_id, kind, via, actor, trail, body_hash]));
}
