import { randomBytes } from 'node:crypto';
import { sha256 } from './chain.js';
import type { Statements } from './statements.js';

export const LINK_LIFE_MS = 15 * 60_000;
export const COOKIE_LIFE_MS = 30 * 24 * 3_600_000;

/** The dashboard's secrets. Each is given out once, and only its hash is kept. */
export class SignIns {
  constructor(
    private readonly sql: Statements,
    private readonly now: () => number = Date.now,
  ) {}

  newLink(): string {
    return this.issue('link', LINK_LIFE_MS);
  }

  /** Uses up a link's secret, and gives a cookie's. */
  redeem(link: string): string | undefined {
    return this.sql.transaction(() => {
      if (!this.holds('link', link)) return undefined;
      this.revoke(link);
      return this.issue('cookie', COOKIE_LIFE_MS);
    });
  }

  admits(cookie: string | undefined): boolean {
    return cookie !== undefined && this.holds('cookie', cookie);
  }

  revoke(secret: string): void {
    this.sql.run('DELETE FROM sign_ins WHERE hash = ?', sha256(secret));
  }

  revokeAll(): void {
    this.sql.run('DELETE FROM sign_ins');
  }

  private holds(kind: string, secret: string): boolean {
    const sql = 'SELECT 1 FROM sign_ins WHERE hash = ? AND kind = ? AND expires_at > ?';
    return this.sql.get(sql, sha256(secret), kind, this.now()) !== undefined;
  }

  private issue(kind: string, lifeMs: number): string {
    const secret = randomBytes(24).toString('hex');
    this.sql.run('DELETE FROM sign_ins WHERE expires_at <= ?', this.now());
    this.sql.run('INSERT INTO sign_ins VALUES (?, ?, ?)', sha256(secret), kind, this.now() + lifeMs);
    return secret;
  }
}
