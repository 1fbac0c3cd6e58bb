import { randomBytes } from 'node:crypto';
import type { Hono } from 'hono';
import { deleteCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { audit } from '../../api/engine.js';
import { sha256 } from '../../domain/digest.js';
import { DAY_MS } from '../../domain/time.js';
import type { Database } from '../../store/database.js';
import { type DashboardContext, operator } from './context.js';

export const LINK_LIFE_MS = 15 * 60_000;
export const COOKIE_LIFE_MS = 30 * DAY_MS;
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

  /** `https`: it is for the proxy's address. */
  newLink({ https = false } = {}): string {
    return this.issue(https ? 'https-link' : 'link', LINK_LIFE_MS);
  }

  isHttpsLink(link: string): boolean {
    return this.holds('https-link', link);
  }

  /** Uses up a link's secret. */
  redeem(link: string, { withKey = false } = {}): Pass {
    return this.db.transaction(() => {
      if (!this.holds('link', link) && !this.isHttpsLink(link)) return {};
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

type HeaderValues = Partial<Record<'host' | 'origin' | 'cookie' | 'forwarded' | 'x-forwarded-for', string>>;

/**
 * Decides who is let in, for pages and WebSockets alike. A browser hands its cookie to every port of a host,
 * so it also gets a key, which the page keeps where only its own origin can read it.
 */
export class Access {
  readonly signIns: SignIns;
  /** Browsers share cookies between ports, so each home has a name of its own. */
  private readonly cookieName: string;
  /** With this prefix a browser takes it only over HTTPS, and never from a neighbouring host. */
  private readonly secureCookieName: string;
  private readonly proxy?: URL;

  constructor(private readonly context: DashboardContext) {
    this.signIns = new SignIns(context.db);
    this.cookieName = `hero_${sha256(context.settings().paths.home).slice(0, 10)}`;
    this.secureCookieName = `__Host-${this.cookieName}`;
    const { dashboardUrl } = context.settings();
    this.proxy = dashboardUrl ? new URL(dashboardUrl) : undefined;
  }

  /** Some proxies pass the browser's `Host` on, and others put the loopback address in its place. */
  isFromHere({ host = '', origin }: HeaderValues): boolean {
    const isLoopback = LOOPBACK_HOST.test(host);
    if (!isLoopback && !this.isProxyHost(host)) return false;
    return (
      origin === undefined || origin === this.proxy?.origin || (isLoopback && origin === `http://${host}`)
    );
  }

  isSignedIn(headers: HeaderValues, key?: string): boolean {
    return this.cookiesIn(headers).some((cookie) => this.signIns.admits({ cookie, key }));
  }

  guard(app: Hono): void {
    app.use(async (http, next) => {
      if (this.isFromHere(http.req.header())) return next();
      const where = 'at 127.0.0.1, localhost, or the address in HERO_DASHBOARD_URL';
      return http.text(`The dashboard answers only its own pages, ${where}.`, 403);
    });

    app.use('/metrics', async (http, next) =>
      this.cameThroughProxy(http.req.header())
        ? http.text('Metrics are served on loopback only.', 403)
        : next(),
    );

    app.use('/api/*', async (http, next) => {
      const headers = http.req.header();
      // Whoever has followed a link can list the sessions with the cookie alone.
      const mayList =
        http.req.path === '/api/sessions' &&
        this.cookiesIn(headers).some((each) => this.signIns.isPaired(each));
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
      const link = http.req.param('secret');
      const secure = this.signIns.isHttpsLink(link) || this.isProxyHost(http.req.header('host'));
      const { cookie, key } = this.signIns.redeem(link, { withKey });
      if (!cookie) return http.redirect('/?link=spent');
      this.note(secure ? 'signed a browser in through the proxy' : 'signed a browser in');
      const maxAge = COOKIE_LIFE_MS / 1000;
      const name = secure ? this.secureCookieName : this.cookieName;
      setCookie(http, name, cookie, { httpOnly: true, sameSite: 'Strict', secure, maxAge });
      return http.redirect(key ? `/#key=${key}` : '/');
    });

    app.get('/api/sign-in', (http) => http.json({}));

    app.post('/api/sign-out', (http) => {
      for (const cookie of this.cookiesIn(http.req.header())) this.signIns.revoke(cookie);
      this.note('signed a browser out');
      deleteCookie(http, this.cookieName);
      if (this.proxy) deleteCookie(http, this.secureCookieName, { secure: true });
      return http.json({});
    });
  }

  private isProxyHost(host = ''): boolean {
    return host.toLowerCase().replace(/:443$/, '') === this.proxy?.host;
  }

  private cameThroughProxy(headers: HeaderValues): boolean {
    const isForwarded = (headers.forwarded ?? headers['x-forwarded-for']) !== undefined;
    return this.isProxyHost(headers.host) || (this.proxy !== undefined && isForwarded);
  }

  private cookiesIn({ cookie = '' }: HeaderValues): string[] {
    const cookies = parse(cookie);
    const names = this.proxy ? [this.cookieName, this.secureCookieName] : [this.cookieName];
    return names.flatMap((name) => cookies[name] ?? []);
  }

  private note(what: string): void {
    audit(this.context, undefined, { kind: 'daemon', what }, operator());
  }
}
