import { randomInt } from 'node:crypto';
import type { SessionId } from '../../domain/session.js';
import type { Statements } from '../statements.js';

export type Asked =
  { type: 'send'; trail: string } | { type: 'request'; sessionId: SessionId; requestId: string };

/** No vowels, so a code spells no word, and no two that look alike. */
const CHARACTERS = 'bcdfghjkmnpqrstvwxz23456789';
const LENGTH = 5;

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
