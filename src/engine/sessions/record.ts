import { z } from 'zod';
import { type Cause, HERO } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { EventOf, HeroEvent, NoticeExtras } from '../../domain/events.js';
import { parseJson } from '../../domain/json.js';
import {
  type Session,
  type SessionFacts,
  type SessionId,
  type SessionSpec,
  type SessionStatus,
  type SessionTimes,
  type State,
  statusAfter,
} from '../../domain/session.js';
import { redactedJson } from '../../policy/redaction.js';
import type { Store } from '../store.js';
import type { Bookkeeping } from './bookkeeping.js';

const encryptedSchema = z.object({ encrypted: z.string() });

/** One session's stored side. Each change is written together with the journal entry that reports it. */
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

  get bookkeeping(): Bookkeeping {
    return this.store.sessions.bookkeeping(this.id);
  }

  /** Takes one step of the lifecycle. Refuses what its table does not list. */
  move(to: State, { cause, reason, now }: { cause?: Cause; reason?: string; now?: number } = {}): void {
    this.setStatus(statusAfter(this.session, to, reason && this.store.redact(reason), now), cause);
  }

  /** The only way that a status changes. A new state is journalled. */
  setStatus(status: SessionStatus, cause?: Cause): void {
    const { state: to, reason } = status;
    this.store.transaction(() => {
      const from = this.session.state;
      this.store.sessions.setStatus(this.id, status);
      if (from !== to) this.append({ kind: 'session.state', from, to, reason }, cause);
    });
  }

  /** A stopped or archived session has no turn. */
  setTurn(turnId: string | undefined): void {
    const { session } = this;
    if (session.phase !== 'stopped' && session.state !== 'archived')
      this.store.sessions.setStatus(this.id, { ...session, turnId });
  }

  /** Stores and reports those of `facts` that are new. */
  change(facts: SessionFacts, cause?: Cause): void {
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

  /** For changes that are not worth a journal entry, or that have one of their own kind. */
  update(changes: Partial<SessionSpec & SessionFacts & SessionTimes>): void {
    this.store.sessions.update(this.id, changes);
  }

  updateBookkeeping(changes: Bookkeeping): void {
    this.store.sessions.updateBookkeeping(this.id, changes);
  }

  notify(
    level: EventOf<'notice'>['level'],
    text: string,
    { cause, ...extras }: NoticeExtras & { cause?: Cause } = {},
  ): void {
    this.append({ kind: 'notice', level, text, ...extras }, cause);
  }

  append(event: HeroEvent, cause: Cause = { actor: HERO }): void {
    this.store.journal.append(this.id, event, cause);
  }

  /** One that is not JSON is given as its text, from which the runtime may salvage something. */
  get checkpoint(): unknown {
    const text = this.store.checkpoints.text(this.id);
    return parseJson(z.unknown(), text) ?? text;
  }

  /** What a runtime has encrypted gives nothing away, and can be megabytes long, so it is not searched. */
  set checkpoint(value: unknown) {
    const encrypted = encryptedSchema.safeParse(value).data?.encrypted;
    const redact = (text: string): string => (text === encrypted ? text : this.store.redact(text));
    this.store.checkpoints.set(this.id, JSON.parse(redactedJson(value, redact)));
  }
}

/** Format 5 stored checkpoints as they came. SQL cannot redact, so the daemon does it at its first start. */
export function redactOldCheckpoints(store: Store): void {
  if (store.state.get('checkpointsRedacted')) return;
  store.db.erasing(() => {
    for (const id of store.checkpoints.keys()) {
      const record = new SessionRecord(store, id);
      const { checkpoint } = record;
      record.checkpoint = checkpoint;
    }
    store.state.set('checkpointsRedacted', true);
  });
  store.db.emptyLog();
}
