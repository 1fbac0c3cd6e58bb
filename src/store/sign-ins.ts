import { randomBytes } from 'node:crypto';
import { sha256 } from '../domain/digest.js';
import type { Statements } from './statements.js';

export const LINK_LIFE_MS = 15 * 60_000;
export const COOKIE_LIFE_MS = 30 * 24 * 3_600_000;

/** A cookie that was given with a key is good only together with it. */
export interface Pass {
  cookie?: string;
  key?: string;
}

/** The dashboard's secrets. Each is given out once, and only its hash is kept. */
export class SignIns {
  constructor(
    private readonly sql: Statements,
    private readonly now: () => number = Date.now,
  ) {}

  newLink(): string {
    return this.issue('link', LINK_LIFE_MS);
  }

  /** Uses up a link's secret. */
  redeem(link: string, { withKey = false } = {}): Pass {
    return this.sql.transaction(() => {
      if (!this.holds('link', link)) return {};
      this.revoke(link);
      if (!withKey) return { cookie: this.issue('cookie', COOKIE_LIFE_MS) };
      const cookie = this.issue('paired-cookie', COOKIE_LIFE_MS);
      return { cookie, key: this.issue(keyKindOf(cookie), COOKIE_LIFE_MS) };
    });
  }

  admits({ cookie = '', key = '' }: Pass): boolean {
    return this.holds('cookie', cookie) || (this.isPaired(cookie) && this.holds(keyKindOf(cookie), key));
  }

  isPaired(cookie = ''): boolean {
    return this.holds('paired-cookie', cookie);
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

function keyKindOf(cookie: string): string {
  return `key of ${sha256(cookie)}`;
}
