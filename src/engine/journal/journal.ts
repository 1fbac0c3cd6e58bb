import { type Actor, type Cause, HERO } from '../../domain/actor.js';
import { sha256 } from '../../domain/digest.js';
import type { AuditEntry, Draft, Entry, EventOf, HeroEvent, JournalQuery } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import { type Redactor, redactedJson } from '../../policy/redaction.js';
import type { Database } from '../../store/database.js';
import { isDiskFull } from '../../store/disk.js';

const DEFAULT_PAGE = 200;
const MAX_DEFERRED_ENTRIES = 1000;
/** What the first entry is chained to. */
export const CHAIN_START = '0'.repeat(64);
/** The end of a draft that is redacted again as it grows. More text can change no secret that lies before it. */
const OPEN_CHARS = 8192;
/** Readers hear of one session's draft at most this often. */
const ANNOUNCE_MS = 200;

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

type Hook<Event> = (sessionId: SessionId, event: Event, cause: Cause) => void;

/** The one append-only, redacted, hash-chained log. */
export class Journal {
  private readonly listeners = new Set<() => void>();
  private readonly hooks = new Map<string, Hook<HeroEvent>[]>();
  private readonly deferred: Parameters<Journal['append']>[] = [];
  private waking = false;

  constructor(
    private readonly db: Database,
    private readonly redact: Redactor,
  ) {}

  /** Returns the entry's `seq`. Call it inside the transaction that makes the change it reports. */
  append(sessionId: SessionId | undefined, event: HeroEvent, cause: Cause): number {
    const body = redactedJson(event, this.redact);
    return this.db.transaction(() => {
      const row = {
        seq: this.lastSeq() + 1,
        at: Date.now(),
        session_id: sessionId ?? null,
        kind: event.kind,
        via: cause.actor.via,
        actor: cause.actor.id,
        trail: cause.traceId ?? null,
        body_hash: sha256(body),
      };
      this.db.run(
        `INSERT INTO journal (seq, at, session_id, kind, via, actor, trail, body_hash, hash, body)
         VALUES (:seq, :at, :session_id, :kind, :via, :actor, :trail, :body_hash, :hash, :body)`,
        { ...row, hash: chainHash(this.head(), row), body },
      );
      if (sessionId) for (const hook of this.hooks.get(event.kind) ?? []) hook(sessionId, event, cause);
      this.wakeReaders();
      return row.seq;
    });
  }

  /** Lets a feature of the engine store what follows from a session's entry, in the transaction that appends it. */
  on<Kind extends HeroEvent['kind']>(kind: Kind, hook: Hook<EventOf<Kind>>): void {
    this.hooks.set(kind, [...(this.hooks.get(kind) ?? []), hook as Hook<HeroEvent>]);
  }

  /** Appends an audit entry. On a full disk it waits in memory, so that what needs no room can still be done. */
  audit(...entry: Parameters<Journal['append']>): void {
    try {
      this.append(...entry);
    } catch (error) {
      if (!isDiskFull(error) || this.deferred.length >= MAX_DEFERRED_ENTRIES) throw error;
      this.deferred.push(entry);
    }
  }

  /** For when the disk has room again. */
  appendDeferred(): void {
    for (let [entry] = this.deferred; entry; [entry] = this.deferred) {
      this.append(...entry);
      this.deferred.shift();
    }
    this.append(undefined, { kind: 'daemon', what: 'found room on a disk that was full' }, { actor: HERO });
  }

  /** The highest number ever given out, even if someone has removed that entry since. */
  lastSeq(): number {
    return this.db.get<{ seq: number }>(`SELECT seq FROM sqlite_sequence WHERE name = 'journal'`)?.seq ?? 0;
  }

  head(): string {
    return this.last().hash;
  }

  last(): { seq: number; hash: string } {
    return (
      this.db.get('SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1') ?? { seq: 0, hash: CHAIN_START }
    );
  }

  hashAt(seq: number): string | undefined {
    return this.db.get<{ hash: string }>('SELECT hash FROM journal WHERE seq = ?', seq)?.hash;
  }

  timeAt(seq: number): number | undefined {
    return this.db.get<{ at: number }>('SELECT at FROM journal WHERE seq = ?', seq)?.at;
  }

  sessionsAfter(seq: number): SessionId[] {
    const sql = 'SELECT DISTINCT session_id AS id FROM journal NOT INDEXED WHERE seq > ? AND id IS NOT NULL';
    return this.db.all<{ id: SessionId }>(sql, seq).map(({ id }) => id);
  }

  /** The first entry at or after `time`, or else the number that the next entry will get. */
  seqAt(time: number): number {
    const sql = 'SELECT seq FROM journal WHERE at >= ? ORDER BY at, seq LIMIT 1';
    return this.db.get<{ seq: number }>(sql, time)?.seq ?? this.lastSeq() + 1;
  }

  hasHash(hash: string): boolean {
    return this.db.get('SELECT 1 FROM journal WHERE hash = ?', hash) !== undefined;
  }

  /** One page of entries. Those whose text was pruned are left out. */
  read(query: JournalQuery = {}): Entry[] {
    const rows = this.select<JournalRow & { body: string }>(query, 'body IS NOT NULL');
    return rows.map((row) => ({ ...headOf(row), event: JSON.parse(row.body) }));
  }

  /** Whether the trace has an entry of one of these kinds. A repeated command knows its own work by that. */
  traceHas(traceId: string, ...kinds: HeroEvent['kind'][]): boolean {
    return this.read({ traceId, kinds, limit: 1 }).length > 0;
  }

  /** The entry that queued the trace's input. */
  queuedIn(traceId: string | undefined): Entry<EventOf<'input.queued'>> | undefined {
    const [entry] = traceId ? this.read({ traceId, kinds: ['input.queued'], limit: 1 }) : [];
    return entry?.event.kind === 'input.queued' ? { ...entry, event: entry.event } : undefined;
  }

  /** Like `read`, with the pruned entries too. */
  readAudit(query: JournalQuery = {}): AuditEntry[] {
    return this.select<JournalRow>(query, 'TRUE').map((row) => ({
      ...headOf(row),
      event: row.body === null ? { kind: row.kind, pruned: true, gist: this.gistOf(row) } : auditEventOf(row),
    }));
  }

  private gistOf({ seq, session_id, kind }: JournalRow): string | undefined {
    if (!/^(command|request)/.test(kind)) return undefined;
    const sql = `SELECT body -> 'gists' ->> :key AS gist FROM journal INDEXED BY journal_by_kind
      WHERE kind = 'journal.pruned' AND seq > :seq AND session_id IS :session_id AND gist IS NOT NULL LIMIT 1`;
    return this.db.get<{ gist: string }>(sql, { key: `$."${seq}"`, seq, session_id })?.gist;
  }

  private select<Row>(query: JournalQuery, condition: string): Row[] {
    const filters: [string, unknown][] = [
      ['session_id = ?', query.sessionId],
      ['actor = ?', query.actor],
      ['via = ?', query.via],
      ['trail = ?', query.traceId],
      ['seq > ?', query.after],
      ['seq < ?', query.before],
      ['at >= ?', query.since],
      ['at <= ?', query.until],
    ];
    const used = filters.filter(([, value]) => value !== undefined);
    const conditions = [condition, ...used.map(([filter]) => filter)];
    if (query.kinds) {
      // The plus keeps SQLite on the narrower index of a session or a trace id, or with most kinds on none.
      const column = query.sessionId || query.traceId || query.kinds.length > 10 ? '+kind' : 'kind';
      conditions.push(`${column} IN (${query.kinds.map(() => '?').join()})`);
    }
    return this.db.all<Row>(
      `SELECT * FROM journal WHERE ${conditions.join(' AND ')} ORDER BY seq ${query.newestFirst ? 'DESC' : ''} LIMIT +?`,
      ...used.map(([, value]) => value),
      ...(query.kinds ?? []),
      query.limit ?? DEFAULT_PAGE,
    );
  }

  /** Every matching entry, oldest first, giving way to the event loop between pages. */
  async *scanAudit(query: Omit<JournalQuery, 'limit' | 'newestFirst'> = {}): AsyncGenerator<AuditEntry> {
    for (let { after } = query; ; await new Promise(setImmediate)) {
      const page = this.readAudit({ ...query, after, limit: 50 });
      if (page.length === 0) return;
      yield* page;
      after = page.at(-1)?.seq;
    }
  }

  /** Calls back soon after new entries are committed, or a draft changes. The listener reads them itself, and must not throw. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Resolves at the next such call, after `timeoutMs`, or when `signal` aborts. */
  changed(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        unsubscribe();
        signal?.removeEventListener('abort', finish);
        resolve();
      };
      const timer = setTimeout(finish, timeoutMs).unref();
      const unsubscribe = this.subscribe(finish);
      signal?.addEventListener('abort', finish);
    });
  }

  wakeReaders(): void {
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
    traceId: row.trail ?? undefined,
  };
}

/** The audit trail is where a damaged entry is looked for, so one must not hide the others. */
function auditEventOf({ kind, body }: JournalRow): AuditEntry['event'] {
  try {
    const event = JSON.parse(body ?? '');
    if (typeof event.kind === 'string') return event;
  } catch {}
  return { kind, pruned: true, damaged: true };
}

export function chainHash(previous: string, row: Omit<JournalRow, 'hash' | 'body'>): string {
  const { seq, at, session_id, kind, via, actor, trail, body_hash } = row;
  return sha256(JSON.stringify([previous, seq, at, session_id, kind, via, actor, trail, body_hash]));
}

/** The latest form of a draft, and what is known of its redaction. */
interface DraftState {
  draft: Draft;
  /** The text that was last redacted, and the result. */
  read: string;
  shown: string;
  /** How much of each of those two will stay the same if the text grows. */
  settled: { read: number; shown: number };
}

const UNREAD = { read: '', shown: '', settled: { read: 0, shown: 0 } };

/**
 * Each session's current draft. Kept in memory: after a restart the runtimes report them again. A draft changes with
 * each delta, so it is redacted only when it is read, and then only where it is new.
 */
export class Drafts {
  private readonly drafts = new Map<SessionId, DraftState>();
  /** Counts announcements. It starts from the clock, so that it is higher than that of any earlier daemon. */
  version = Date.now();
  private readonly versions = new Map<SessionId, number>();
  /** The sessions that were announced a moment ago, and whether they have changed since. */
  private readonly throttled = new Map<SessionId, boolean>();

  constructor(
    private readonly redact: Redactor,
    private readonly onAnnounce: () => void = () => {},
  ) {}

  /** Redacted. */
  get(sessionId: SessionId): Draft | undefined {
    const state = this.drafts.get(sessionId);
    if (!state) return undefined;
    if (state.read !== state.draft.text) this.redactRest(state);
    return { ...state.draft, text: state.shown };
  }

  set(sessionId: SessionId, draft: Draft | undefined): void {
    if (draft) this.drafts.set(sessionId, { ...(this.drafts.get(sessionId) ?? UNREAD), draft });
    else if (!this.drafts.delete(sessionId)) return;
    if (this.throttled.has(sessionId)) this.throttled.set(sessionId, true);
    else this.announceAndThrottle(sessionId);
  }

  /** Announces a draft at once. New output takes it off a thread, and what is left of it must come right back. */
  touch(sessionId: SessionId): void {
    this.versions.set(sessionId, ++this.version);
    this.onAnnounce();
  }

  changedAfter(version: number): SessionId[] {
    if (version >= this.version) return [];
    return [...this.versions].filter(([, at]) => at > version).map(([sessionId]) => sessionId);
  }

  private announceAndThrottle(sessionId: SessionId): void {
    this.touch(sessionId);
    this.throttled.set(sessionId, false);
    setTimeout(() => {
      if (this.throttled.get(sessionId)) this.announceAndThrottle(sessionId);
      else this.throttled.delete(sessionId);
    }, ANNOUNCE_MS).unref();
  }

  private redactRest(state: DraftState): void {
    const { text } = state.draft;
    const grew = text.slice(0, state.read.length) === state.read;
    const settled = grew ? state.settled : UNREAD.settled;
    const shown = state.shown.slice(0, settled.shown) + this.redact(text.slice(settled.read), true);
    Object.assign(state, { read: text, shown, settled });
    if (text.length - settled.read < 2 * OPEN_CHARS) return;

    // No secret spans the cut if the end reads the same without what comes before it. An end that is mostly
    // hidden proves nothing, since one secret may run through all of it.
    const end = this.redact(text.slice(-OPEN_CHARS), true);
    if (end.length > OPEN_CHARS / 8 && shown.endsWith(end))
      state.settled = { read: text.length - OPEN_CHARS, shown: shown.length - end.length };
  }
}
