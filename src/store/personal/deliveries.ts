import { HERO } from '../../domain/actor.js';
import type { Delivery, Outstanding, Settled } from '../../domain/personal.js';
import type { Store } from '../store.js';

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
