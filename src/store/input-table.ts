import { randomInt } from 'node:crypto';
import type { Cause } from '../domain/actor.js';
import type { HoldReason, MessageRef } from '../domain/events.js';
import type { SessionId } from '../domain/session.js';
import type { Statements } from './statements.js';

/** What the runtime is asked to do in place of reading text. It waits its turn like any input. */
export type Action =
  { type: 'clear' } | { type: 'compact' } | { type: 'model'; model: string } | { type: 'plan'; on: boolean };

export interface NewInput {
  text: string;
  cause: Cause;
  source?: MessageRef;
  action?: Action;
  /** The id of the action just ahead of it, without which it must not be sent. */
  needs?: number;
  /** Why a person must confirm it first. Removed once they have. */
  caution?: string;
}

export interface WaitingInput extends NewInput {
  id: number;
  /** Names it to the runtime and on buttons. Unlike `id`, it is not given out again after a restore. */
  key: number;
  /** `dispatched`: it may have reached the runtime. */
  status: 'queued' | 'dispatched';
  /** The last reason for holding it that the user was told. */
  held?: HoldReason;
  /** It was called back while on its way. Why it is refused, should the runtime not have taken it. */
  recalled?: string;
}

export class InputTable {
  constructor(private readonly sql: Statements) {}

  insert(sessionId: SessionId, input: NewInput): number {
    const { lastInsertRowid } = this.sql.run(
      `INSERT INTO inputs (session_id, trail, status, doc) VALUES (?, ?, 'queued', ?)`,
      sessionId,
      input.cause.trail,
      JSON.stringify({ ...input, key: randomInt(2 ** 47, 2 ** 48 - 1) }),
    );
    return Number(lastInsertRowid);
  }

  idOfTrail(trail: string): number | undefined {
    return this.sql.get<{ id: number }>('SELECT id FROM inputs WHERE trail = ?', trail)?.id;
  }

  /** Oldest first. */
  waiting(sessionId: SessionId, limit = -1): WaitingInput[] {
    return this.sql
      .all<{ id: number; status: WaitingInput['status']; doc: string }>(
        'SELECT id, status, doc FROM inputs WHERE session_id = ? AND doc IS NOT NULL ORDER BY id LIMIT +?',
        sessionId,
        limit,
      )
      .map(({ id, status, doc }) => ({ key: id, ...JSON.parse(doc), id, status }));
  }

  countWaiting(sessionId: SessionId): number {
    const sql = 'SELECT count(*) AS n FROM inputs WHERE session_id = ? AND doc IS NOT NULL';
    return this.sql.get<{ n: number }>(sql, sessionId)?.n ?? 0;
  }

  /** Does nothing to an input that is settled. */
  save({ id, status, ...input }: WaitingInput): void {
    const sql = 'UPDATE inputs SET status = ?, doc = ? WHERE id = ? AND doc IS NOT NULL';
    this.sql.run(sql, status, JSON.stringify(input), id);
  }

  /** False if it was settled already. */
  settle(id: number, status: 'accepted' | 'refused' | 'uncertain'): boolean {
    const sql = 'UPDATE inputs SET status = ?, doc = NULL WHERE id = ? AND doc IS NOT NULL';
    return this.sql.run(sql, status, id).changes > 0;
  }
}
