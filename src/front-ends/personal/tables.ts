import { randomInt } from 'node:crypto';
import type { Conversation } from '../../api/conversation.js';
import { audit, type FrontEndContext, type SessionInfo } from '../../api/engine.js';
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
import type { SessionId } from '../../domain/session.js';
import { type Database, DocumentTable } from '../../store/database.js';

/** No vowels, so a code spells no word, and no two that look alike. */
const CODE_CHARACTERS = 'bcdfghjkmnpqrstvwxz23456789';
const CODE_LENGTH = 5;

export const OUTSTANDING: Outstanding[] = ['waiting', 'running', 'answered', 'asking', 'sending'];

export type PersonalTables = ReturnType<typeof personalTables>;

export function personalTables(context: FrontEndContext) {
  const { db } = context;
  return {
    state: new DocumentTable<{ selfDm: string }>(db, 'personal_state'),
    deliveries: new Deliveries(db, context),
    messages: new SeenMessages(db),
    threads: new PersonalThreads(db),
    outbox: new PersonalOutbox(db),
    codes: new Codes(db),
  };
}

class Deliveries {
  constructor(
    private readonly db: Database,
    private readonly context: FrontEndContext,
  ) {}

  /** The journal names the sender and leaves out the text, which is kept only as long as transcripts are. */
  add(delivery: Delivery): void {
    const { traceId, channel, ts, scope, mode, sender } = delivery;
    this.db.transaction(() => {
      const insert = 'INSERT OR IGNORE INTO personal_deliveries (trail, doc) VALUES (?, ?)';
      if (this.db.run(insert, traceId, JSON.stringify(delivery)).changes === 0) return;
      const event = { kind: 'personal.received', channel, ts, scope, mode } as const;
      audit(this.context, undefined, event, { actor: { via: 'personal', id: sender }, traceId });
    });
  }

  get(traceId: string): Delivery | undefined {
    return this.select('trail = ?', traceId)[0];
  }

  update(traceId: string, changes: Partial<Delivery>): void {
    const doc = JSON.stringify({ ...this.get(traceId), ...changes });
    this.db.run('UPDATE personal_deliveries SET doc = ? WHERE trail = ?', doc, traceId);
  }

  settle(traceId: string, status: Settled, reason?: string): void {
    const why = reason && this.context.redact(reason);
    this.db.transaction(() => {
      this.update(traceId, { status, why });
      const event = { kind: 'personal.settled', status, why } as const;
      audit(this.context, this.get(traceId)?.sessionId, event, { actor: HERO, traceId });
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
    this.db.run(sql, before, ...OUTSTANDING);
  }

  private select(condition: string, ...values: unknown[]): Delivery[] {
    return this.db
      .all<{ doc: string }>(`SELECT doc FROM personal_deliveries WHERE ${condition}`, ...values)
      .map(({ doc }) => JSON.parse(doc));
  }
}

/** In Slack, `user` and `hero` are the same account. */
type Author = 'user' | 'hero' | 'other';

class SeenMessages {
  constructor(private readonly db: Database) {}

  record(channel: string, ts: string, threadTs: string, author: Author): void {
    const sql =
      'REPLACE INTO personal_messages (channel, ts, thread_ts, author, seen_at) VALUES (?, ?, ?, ?, ?)';
    this.db.run(sql, channel, sortable(ts), sortable(threadTs), author, Date.now());
  }

  authorOf(channel: string, ts: string): Author | undefined {
    const sql = 'SELECT author FROM personal_messages WHERE channel = ? AND ts = ?';
    return this.db.get<{ author: Author }>(sql, channel, sortable(ts))?.author;
  }

  /** Whether the user has written since: in its thread or, in a DM, outside any thread. */
  userAnswered({ channel, ts, threadTs, scope }: Delivery): boolean {
    const sql = `SELECT 1 FROM personal_messages
      WHERE channel = ? AND ts > ? AND author = 'user' AND (thread_ts = ? OR (? = 'dm' AND thread_ts = ts))`;
    return this.db.get(sql, channel, sortable(ts), sortable(threadTs), scope) !== undefined;
  }

  /** The user's own newest message there. */
  lastOfUser(channel: string): string | undefined {
    const sql = `SELECT ts FROM personal_messages WHERE channel = ? AND author = 'user' ORDER BY ts DESC LIMIT 1`;
    return this.db.get<{ ts: string }>(sql, channel)?.ts;
  }

  prune(before: number): void {
    this.db.run('DELETE FROM personal_messages WHERE seen_at < ?', before);
  }
}

export interface PersonalThread extends ThreadAddress {
  scope: Scope;
  conversation?: Conversation;
  /** Of the turn in progress: its last message, unless a tool call followed it, and the end of its output. */
  said?: { message?: string; output?: string };
}

/** Which session serves which thread. */
class PersonalThreads {
  constructor(private readonly db: Database) {}

  bind(sessionId: SessionId, { workspace, channel, threadTs, scope }: PersonalThread): void {
    const thread = { workspace, channel, threadTs, scope };
    const sql = 'INSERT OR IGNORE INTO personal_threads (session_id, key, doc) VALUES (?, ?, ?)';
    this.db.run(sql, sessionId, threadKey(thread), JSON.stringify(thread));
  }

  threadOf(sessionId: SessionId): PersonalThread | undefined {
    const sql = 'SELECT doc FROM personal_threads WHERE session_id = ?';
    const row = this.db.get<{ doc: string }>(sql, sessionId);
    return row && JSON.parse(row.doc);
  }

  save(sessionId: SessionId, thread: PersonalThread): void {
    const sql = 'UPDATE personal_threads SET doc = ? WHERE session_id = ?';
    this.db.run(sql, JSON.stringify(thread), sessionId);
  }

  /** The thread's newest session. */
  sessionIdOf(thread: ThreadAddress): SessionId | undefined {
    const sql = 'SELECT session_id AS id FROM personal_threads WHERE key = ? ORDER BY rowid DESC LIMIT 1';
    return this.db.get<{ id: string }>(sql, threadKey(thread))?.id;
  }

  /** Those of `sessions` that other people's messages started, and that have not ended. */
  forOthers(sessions: SessionInfo[]): SessionInfo[] {
    return sessions.filter(({ id, endedAt }) => !endedAt && (this.threadOf(id)?.scope ?? 'self') !== 'self');
  }
}

export interface Post {
  id: number;
  as: 'message' | 'draft';
  /** Missing for the self-DM, whose id may not be known yet. */
  channel?: string;
  threadTs?: string;
  /** As it goes to the backend. */
  text: string;
  /** The delivery that it answers. Missing for a note to the user. */
  answers?: string;
  /** When it was first handed to the backend. From then on, it may be in Slack. */
  triedAt?: number;
  failures?: number;
  retryAt?: number;
}

/** What has yet to reach Slack. */
class PersonalOutbox {
  constructor(private readonly db: Database) {}

  add(post: Omit<Post, 'id'>): void {
    this.db.run('INSERT INTO personal_outbox (doc) VALUES (?)', JSON.stringify(post));
  }

  /** Oldest first. */
  all(): Post[] {
    return this.db
      .all<{ id: number; doc: string }>('SELECT id, doc FROM personal_outbox ORDER BY id')
      .map(({ id, doc }) => ({ ...JSON.parse(doc), id }));
  }

  has(id: number): boolean {
    return this.db.get('SELECT 1 FROM personal_outbox WHERE id = ?', id) !== undefined;
  }

  update(id: number, changes: Partial<Post>): void {
    const sql = 'UPDATE personal_outbox SET doc = json_patch(doc, ?) WHERE id = ?';
    this.db.run(sql, JSON.stringify(changes), id);
  }

  remove(id: number): void {
    this.db.run('DELETE FROM personal_outbox WHERE id = ?', id);
  }

  removeAnswersTo(traceId: string): void {
    this.db.run(`DELETE FROM personal_outbox WHERE doc ->> 'answers' = ?`, traceId);
  }
}

export type Asked =
  { type: 'send'; traceId: string } | { type: 'request'; sessionId: SessionId; requestId: string };

/** The short codes by which the user answers in the self-DM. */
class Codes {
  constructor(private readonly db: Database) {}

  issue(asked: Asked): string {
    const pick = (): string => CODE_CHARACTERS.charAt(randomInt(CODE_CHARACTERS.length));
    const code = Array.from({ length: CODE_LENGTH }, pick).join('');
    const sql = 'INSERT OR IGNORE INTO personal_codes (code, doc) VALUES (?, ?)';
    return this.db.run(sql, code, JSON.stringify(asked)).changes > 0 ? code : this.issue(asked);
  }

  get(code: string): Asked | undefined {
    const row = this.db.get<{ doc: string }>('SELECT doc FROM personal_codes WHERE code = ?', code);
    return row && JSON.parse(row.doc);
  }
}
