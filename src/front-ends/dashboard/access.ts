import { randomBytes } from 'node:crypto';
import type { Hono } from 'hono';
import { deleteCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { audit } from '../../api/engine.js';
import { sha256 } from '../../domain/digest.js';
import type { Database } from '../../store/database.js';
import { type DashboardContext, operator } from './context.js';

export const LINK_LIFE_MS = 15 * 60_000;
export const COOKIE_LIFE_MS = 30 * 24 * 3_600_000;
/** Any port, since an SSH tunnel may use another. A name that merely resolves to loopback is not enough. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

/** A cookie that was given with a key is good only together with it. */
export interface Pass {
  cookie?: string;
  key?: string;
}

/** The dashboard's secrets. Each is given out once, and only its hash is kept. */
export class SignIns {
  constructor(
    private readonly db: Database,
    private readonly now: () => number = Date.now,
  ) {}

  newLink(): string {
    return this.issue('link', LINK_LIFE_MS);
  }

  /** Uses up a link's secret. */
  redeem(link: string, { withKey = false } = {}): Pass {
    return this.db.transaction(() => {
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
    this.db.run('DELETE FROM sign_ins WHERE hash = ?', sha256(secret));
  }

  revokeAll(): void {
    this.db.run('DELETE FROM sign_ins');
  }

  private holds(kind: string, secret: string): boolean {
    const sql = 'SELECT 1 FROM sign_ins WHERE hash = ? AND kind = ? AND expires_at > ?';
    return this.db.get(sql, sha256(secret), kind, this.now()) !== undefined;
  }

  private issue(kind: string, lifeMs: number): string {
    const secret = randomBytes(24).toString('hex');
    this.db.run('DELETE FROM sign_ins WHERE expires_at <= ?', this.now());
    this.db.run('INSERT INTO sign_ins VALUES (?, ?, ?)', sha256(secret), kind, this.now() + lifeMs);
    return secret;
  }
}

function keyKindOf(cookie: string): string {
  return `key of ${sha256(cookie)}`;
}

type HeaderValues = Partial<Record<'host' | 'origin' | 'cookie', string>>;

/**
 * Decides who is let in, for pages and WebSockets alike. A browser hands its cookie to every port of a host,
 * so it also gets a key, which the page keeps where only its own origin can read it.
 */
export class Access {
  readonly signIns: SignIns;
  /** Browsers share cookies between ports, so each home has a name of its own. */
  private readonly cookieName: string;

  constructor(private readonly context: DashboardContext) {
    this.signIns = new SignIns(context.db);
    this.cookieName = `hero_${sha256(context.settings().paths.home).slice(0, 10)}`;
  }

  isFromHere({ host = '', origin }: HeaderValues): boolean {
    return LOOPBACK_HOST.test(host) && (origin === undefined || origin === `http://${host}`);
  }

  isSignedIn(headers: HeaderValues, key?: string): boolean {
    return this.signIns.admits({ cookie: this.cookieIn(headers), key });
  }

  guard(app: Hono): void {
    app.use(async (http, next) => {
      if (this.isFromHere(http.req.header())) return next();
      return http.text('The dashboard answers only its own pages, at 127.0.0.1 or localhost.', 403);
    });

    app.use('/api/*', async (http, next) => {
      const headers = http.req.header();
      // Whoever has followed a link can list the sessions with the cookie alone.
      const mayList = http.req.path === '/api/sessions' && this.signIns.isPaired(this.cookieIn(headers));
      if (!mayList && !this.isSignedIn(headers, http.req.query('key'))) {
        const message = 'Sign in first: `hero dashboard` prints a link.';
        return http.json({ error: { code: 'not_allowed', message } }, 401);
      }
      // A page on another local port counts as the same site, gets the cookie, and sends no Origin with a GET.
      if (/^(same|cross)-site$/.test(http.req.header('sec-fetch-site') ?? '')) {
        return http.text('The dashboard answers only its own pages.', 403);
      }
      return next();
    });

    app.get('/sign-in/:secret', (http) => {
      // A link checker's HEAD must not use the link up.
      if (http.req.method === 'HEAD') return http.body(null);
      // Browsers send this header, and scripts do not.
      const withKey = http.req.header('sec-fetch-dest') !== undefined;
      const { cookie, key } = this.signIns.redeem(http.req.param('secret'), { withKey });
      if (!cookie) return http.redirect('/?link=spent');
      this.note('signed a browser in');
      const maxAge = COOKIE_LIFE_MS / 1000;
      setCookie(http, this.cookieName, cookie, { httpOnly: true, sameSite: 'Strict', maxAge });
      return http.redirect(key ? `/#key=${key}` : '/');
    });

    app.get('/api/sign-in', (http) => http.json({}));

    app.post('/api/sign-out', (http) => {
      this.signIns.revoke(this.cookieIn(http.req.header()) ?? '');
      this.note('signed a browser out');
      deleteCookie(http, this.cookieName);
      return http.json({});
    });
  }

  private cookieIn({ cookie = '' }: HeaderValues): string | undefined {
    return parse(cookie, this.cookieName)[this.cookieName];
  }

  private note(what: string): void {
    audit(this.context, undefined, { kind: 'daemon', what }, operator());
  }
}
