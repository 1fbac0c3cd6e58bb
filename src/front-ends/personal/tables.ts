import { randomInt } from 'node:crypto';
import { HERO } from '../../domain/actor.js';
import {
  type Delivery,
  type Outstanding,
  type Scope,
  type Settled,
  sortable,
  type ThreadAddress,
  threadKey,
} from '../../domain/personal.js';
import type { Session, SessionId } from '../../domain/session.js';
import type { Store } from '../../engine/store.js';
import type { Statements } from '../../store/database.js';

/** No vowels, so a code spells no word, and no two that look alike. */
const CHARACTERS = 'bcdfghjkmnpqrstvwxz23456789';
const LENGTH = 5;

export type PersonalTables = ReturnType<typeof personalTables>;

export function personalTables(store: Store) {
  return {
    deliveries: new Deliveries(store),
    messages: new SeenMessages(store.sql),
    threads: new PersonalThreads(store),
    outbox: new PersonalOutbox(store.sql),
    codes: new Codes(store.sql),
  };
}

/** Gives up all that has yet to be answered or sent. */
export function dropOutstanding({ deliveries, outbox }: PersonalTables, why: string): void {
  for (const { trail } of deliveries.inStatus(...OUTSTANDING)) deliveries.settle(trail, 'failed', why);
  for (const { id } of outbox.all()) outbox.remove(id);
}

export const OUTSTANDING: Outstanding[] = ['waiting', 'running', 'answered', 'asking', 'sending'];

export class Deliveries {
  constructor(private readonly store: Store) {}

  /** The journal names the sender and leaves out the text, which is kept only as long as transcripts are. */
  add(delivery: Delivery): void {
    const { trail, channel, ts, scope, mode, sender } = delivery;
    const { sql, journal } = this.store;
    sql.transaction(() => {
      const insert = 'INSERT OR IGNORE INTO personal_deliveries (trail, doc) VALUES (?, ?)';
      if (sql.run(insert, trail, JSON.stringify(delivery)).changes === 0) return;
      const event = { kind: 'personal.received', channel, ts, scope, mode } as const;
      journal.append(undefined, event, { actor: { via: 'personal', id: sender }, trail });
    });
  }

  get(trail: string): Delivery | undefined {
    return this.select('trail = ?', trail)[0];
  }

  update(trail: string, changes: Partial<Delivery>): void {
    const doc = JSON.stringify({ ...this.get(trail), ...changes });
    this.store.sql.run('UPDATE personal_deliveries SET doc = ? WHERE trail = ?', doc, trail);
  }

  settle(trail: string, status: Settled, reason?: string): void {
    const why = reason && this.store.redact(reason);
    this.store.transaction(() => {
      this.update(trail, { status, why });
      const event = { kind: 'personal.settled', status, why } as const;
      this.store.journal.append(this.get(trail)?.sessionId, event, { actor: HERO, trail });
    });
  }

  /** Oldest first. */
  inStatus(...statuses: Outstanding[]): Delivery[] {
    return this.select(`status IN (${statuses.map(() => '?').join()}) ORDER BY +rowid`, ...statuses);
  }

  from(sender: string, since: number): Delivery[] {
    return this.select('sender = ? AND received_at >= ?', sender, since);
  }

  /** Those of other people, and the user's own that failed. Newest first. */
  recent(limit: number): Delivery[] {
    return this.select(`doc ->> 'scope' <> 'self' OR status = 'failed' ORDER BY rowid DESC LIMIT ?`, limit);
  }

  prune(before: number): void {
    const sql = `DELETE FROM personal_deliveries WHERE received_at < ? AND status NOT IN (?, ?, ?, ?, ?)`;
    this.store.sql.run(sql, before, ...OUTSTANDING);
  }

  private select(condition: string, ...values: unknown[]): Delivery[] {
    return this.store.sql
      .all<{ doc: string }>(`SELECT doc FROM personal_deliveries WHERE ${condition}`, ...values)
      .map(({ doc }) => JSON.parse(doc));
  }
}

/** In Slack, `user` and `hero` are the same account. */
export type Author = 'user' | 'hero' | 'other';

export class SeenMessages {
  constructor(private readonly sql: Statements) {}

  record(channel: string, ts: string, threadTs: string, author: Author): void {
    const sql =
      'REPLACE INTO personal_messages (channel, ts, thread_ts, author, seen_at) VALUES (?, ?, ?, ?, ?)';
    this.sql.run(sql, channel, sortable(ts), sortable(threadTs), author, Date.now());
  }

  authorOf(channel: string, ts: string): Author | undefined {
    const sql = 'SELECT author FROM personal_messages WHERE channel = ? AND ts = ?';
    return this.sql.get<{ author: Author }>(sql, channel, sortable(ts))?.author;
  }

  /** Whether the user has written since: in its thread or, in a DM, outside any thread. */
  userAnswered({ channel, ts, threadTs, scope }: Delivery): boolean {
    const sql = `SELECT 1 FROM personal_messages
      WHERE channel = ? AND ts > ? AND author = 'user' AND (thread_ts = ? OR (? = 'dm' AND thread_ts = ts))`;
    return this.sql.get(sql, channel, sortable(ts), sortable(threadTs), scope) !== undefined;
  }

  /** The user's own newest message there. */
  lastOfUser(channel: string): string | undefined {
    const sql = `SELECT ts FROM personal_messages WHERE channel = ? AND author = 'user' ORDER BY ts DESC LIMIT 1`;
    return this.sql.get<{ ts: string }>(sql, channel)?.ts;
  }

  prune(before: number): void {
    this.sql.run('DELETE FROM personal_messages WHERE seen_at < ?', before);
  }
}

export interface PersonalThread extends ThreadAddress {
  scope: Scope;
}

/** Which session serves which thread. */
export class PersonalThreads {
  constructor(private readonly store: Store) {}

  bind(sessionId: SessionId, { workspace, channel, threadTs, scope }: PersonalThread): void {
    const thread = { workspace, channel, threadTs, scope };
    const sql = 'INSERT OR IGNORE INTO personal_threads (session_id, key, doc) VALUES (?, ?, ?)';
    this.store.sql.run(sql, sessionId, threadKey(thread), JSON.stringify(thread));
  }

  threadOf(sessionId: SessionId): PersonalThread | undefined {
    const sql = 'SELECT doc FROM personal_threads WHERE session_id = ?';
    const row = this.store.sql.get<{ doc: string }>(sql, sessionId);
    return row && JSON.parse(row.doc);
  }

  /** The thread's newest session, unless it has ended. */
  sessionOf(thread: ThreadAddress): Session | undefined {
    const sql = 'SELECT session_id AS id FROM personal_threads WHERE key = ? ORDER BY rowid DESC LIMIT 1';
    const row = this.store.sql.get<{ id: string }>(sql, threadKey(thread));
    const session = row && this.store.sessions.get(row.id);
    return session?.endedAt ? undefined : session;
  }

  /** The sessions that other people's messages started, and that have not ended. */
  forOthers(): Session[] {
    return this.store.sessions
      .current()
      .filter(({ id, endedAt }) => !endedAt && (this.threadOf(id)?.scope ?? 'self') !== 'self');
  }
}

export interface NewPost {
  as: 'message' | 'draft';
  /** Missing for the self-DM, whose id may not be known yet. */
  channel?: string;
  threadTs?: string;
  /** As it goes to the backend. */
  text: string;
  /** The delivery that it answers. Missing for a note to the user. */
  answers?: string;
}

export interface Post extends NewPost {
  id: number;
  /** When it was first handed to the backend. From then on, it may be in Slack. */
  triedAt?: number;
  failures?: number;
  retryAt?: number;
}

/** What has yet to reach Slack. */
export class PersonalOutbox {
  constructor(private readonly sql: Statements) {}

  add(post: NewPost): void {
    this.sql.run('INSERT INTO personal_outbox (doc) VALUES (?)', JSON.stringify(post));
  }

  /** Oldest first. */
  all(): Post[] {
    return this.sql
      .all<{ id: number; doc: string }>('SELECT id, doc FROM personal_outbox ORDER BY id')
      .map(({ id, doc }) => ({ ...JSON.parse(doc), id }));
  }

  has(id: number): boolean {
    return this.sql.get('SELECT 1 FROM personal_outbox WHERE id = ?', id) !== undefined;
  }

  update(id: number, changes: Partial<Post>): void {
    this.sql.run(
      'UPDATE personal_outbox SET doc = json_patch(doc, ?) WHERE id = ?',
      JSON.stringify(changes),
      id,
    );
  }

  remove(id: number): void {
    this.sql.run('DELETE FROM personal_outbox WHERE id = ?', id);
  }

  removeAnswersTo(trail: string): void {
    this.sql.run(`DELETE FROM personal_outbox WHERE doc ->> 'answers' = ?`, trail);
  }
}

export type Asked =
  { type: 'send'; trail: string } | { type: 'request'; sessionId: SessionId; requestId: string };

/** The short codes by which the user answers in the self-DM. */
export class Codes {
  constructor(private readonly sql: Statements) {}

  issue(asked: Asked): string {
    const code = Array.from({ length: LENGTH }, () => CHARACTERS.charAt(randomInt(CHARACTERS.length))).join(
      '',
    );
    const sql = 'INSERT OR IGNORE INTO personal_codes (code, doc) VALUES (?, ?)';
    return this.sql.run(sql, code, JSON.stringify(asked)).changes > 0 ? code : this.issue(asked);
  }

  get(code: string): Asked | undefined {
    const row = this.sql.get<{ doc: string }>('SELECT doc FROM personal_codes WHERE code = ?', code);
    return row && JSON.parse(row.doc);
  }
}
