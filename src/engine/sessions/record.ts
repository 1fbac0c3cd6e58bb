import { z } from 'zod';
import { type Cause, HERO } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { EventOf, HeroEvent } from '../../domain/events.js';
import { parseJson } from '../../domain/json.js';
import {
  assertMove,
  type Session,
  type SessionFacts,
  type SessionId,
  type State,
} from '../../domain/session.js';
import type { Statements } from '../../store/database.js';
import { redactedJson } from '../../store/redact-strings.js';
import type { Store } from '../store.js';

const BY_HERO: Cause = { actor: HERO };

/** One session's stored side. Each change is written together with the journal entry that tells of it. */
export class SessionRecord {
  constructor(
    readonly store: Store,
    readonly id: SessionId,
  ) {}

  get session(): Session {
    const session = this.store.sessions.get(this.id);
    if (!session) throw new HeroError('not_found', `There is no session \`${this.id}\`.`);
    return session;
  }

  /** The only way that a state changes. Refuses what the lifecycle table does not list. */
  move(to: State, { cause = BY_HERO, reason }: { cause?: Cause; reason?: string } = {}): void {
    this.store.transaction(() => {
      const from = this.session.state;
      assertMove(from, to);
      this.update({ state: to, reason: reason && this.store.redact(reason) });
      this.append({ kind: 'session.state', from, to, reason }, cause);
    });
  }

  /** Stores and tells those of `facts` that are new. */
  change(facts: SessionFacts, cause: Cause = BY_HERO): void {
    const known: Record<string, unknown> = { ...this.session };
    const news = Object.entries(facts).filter(
      ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(known[name]),
    );
    if (news.length === 0) return;
    this.store.transaction(() => {
      this.update(Object.fromEntries(news));
      this.append({ kind: 'session.changed', facts: Object.fromEntries(news) }, cause);
    });
  }

  /** Bookkeeping that no reader of the journal needs. */
  update(changes: Partial<Session>): void {
    this.store.sessions.update(this.id, changes);
  }

  tell(level: EventOf<'notice'>['level'], text: string, extra: { block?: string; cause?: Cause } = {}): void {
    this.append({ kind: 'notice', level, text, block: extra.block }, extra.cause);
  }

  append(event: HeroEvent, cause: Cause = BY_HERO): void {
    this.store.journal.append(this.id, event, cause);
  }

  /** One that is not JSON is given as its text, from which the runtime may salvage something. */
  get checkpoint(): unknown {
    const text = this.store.cursors.text(`runtime:${this.id}`);
    return parseJson(z.unknown(), text) ?? text;
  }

  set checkpoint(value: unknown) {
    this.store.cursors.set(`runtime:${this.id}`, JSON.parse(redactedJson(value, this.store.redact)));
  }
}

/** Hero's first release stored checkpoints as they came. */
export function redactOldCheckpoints(store: Store): void {
  if (store.cursors.get('checkpoints-redacted')) return;
  store.transaction(() => {
    for (const { id } of [...store.sessions.current(), ...store.sessions.inState('archived')]) {
      const record = new SessionRecord(store, id);
      const { checkpoint } = record;
      if (checkpoint !== undefined) record.checkpoint = checkpoint;
    }
    store.cursors.set('checkpoints-redacted', true);
  });
}

export class SessionTable {
  constructor(private readonly sql: Statements) {}

  insert(session: Session, trail?: string): void {
    this.sql.run(
      'INSERT INTO sessions (id, doc, trail) VALUES (?, ?, ?)',
      session.id,
      JSON.stringify(session),
      trail,
    );
  }

  /** A field given as `undefined` is removed. Only the session manager changes `state`. */
  update(id: SessionId, changes: Partial<Session>): void {
    const doc = JSON.stringify({ ...this.get(id), ...changes });
    this.sql.run('UPDATE sessions SET doc = ? WHERE id = ?', doc, id);
  }

  get(id: SessionId): Session | undefined {
    return this.select('id = ?', id)[0];
  }

  byTrail(trail: string): Session | undefined {
    return this.select('trail = ?', trail)[0];
  }

  /** The newest session of a Slack thread. */
  byThread(channel: string, threadTs: string): Session | undefined {
    return this.select('channel = ? AND thread_ts = ?', channel, threadTs).at(-1);
  }

  /** Every session that is not archived, oldest first. */
  current(): Session[] {
    return this.select(`state < 'archived' OR state > 'archived'`);
  }

  inState(state: State): Session[] {
    return this.select('state = ?', state);
  }

  /** Those with an input or a request that is not settled. */
  withWorkWaiting(): SessionId[] {
    const sql = `SELECT session_id AS id FROM inputs WHERE doc IS NOT NULL
      UNION SELECT session_id FROM requests WHERE status <> 'closed'`;
    return this.sql.all<{ id: SessionId }>(sql).map(({ id }) => id);
  }

  private select(condition: string, ...values: unknown[]): Session[] {
    return this.sql
      .all<{ doc: string }>(`SELECT doc FROM sessions WHERE ${condition} ORDER BY +rowid`, ...values)
      .map((row) => JSON.parse(row.doc));
  }
}
