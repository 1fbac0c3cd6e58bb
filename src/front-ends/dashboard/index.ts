import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { getMimeType } from 'hono/utils/mime';
import { ZodError, z } from 'zod';
import { MAX_BODY_BYTES } from '../../api/engine.js';
import { afterRollback } from '../../api/journal-reader.js';
import { type FrontEndVerb, frontEndVerb } from '../../api/verbs.js';
import { MOST_ATTACHED_BYTES } from '../../domain/attachments.js';
import { codeOf, type ErrorCode, type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { DocumentTable, storageError } from '../../store/database.js';
import { Access, LINK_LIFE_MS } from './access.js';
import type { DashboardContext } from './context.js';
import { changes } from './routes/changes.js';
import { doctor } from './routes/doctor.js';
import { journal } from './routes/journal.js';
import { monitoring } from './routes/monitoring.js';
import { overview, personal } from './routes/overview.js';
import { session } from './routes/session.js';
import { acceptSockets } from './sockets.js';
import { DASHBOARD_VERB } from './verbs.js';

const HOST = '127.0.0.1';
const BUNDLE = new URL('web/', import.meta.url);

const STATUSES: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  not_allowed: 403,
  not_found: 404,
  wrong_state: 409,
  limit_reached: 429,
  storage: 500,
  internal: 500,
  unavailable: 503,
};

const COMMON_POLICY = `default-src 'none'; script-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'`;
const PAGE_POLICY = `${COMMON_POLICY}; style-src 'self'; frame-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'`;
/** xterm.js writes style elements, so it lives in a frame of its own and the pages keep the stricter policy. */
const TERMINAL_POLICY = `${COMMON_POLICY}; style-src 'self' 'unsafe-inline'; frame-ancestors 'self'`;

interface Dashboard {
  verbs: FrontEndVerb[];
  findings(): Promise<Finding[]>;
  stop(): Promise<void>;
}

/** A port that cannot be had costs the dashboard, and nothing else. */
export async function startDashboard(context: DashboardContext): Promise<Dashboard> {
  const access = new Access(context);
  const app = createApp(context, access);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  const closeSockets = acceptSockets(server, context, access);
  // A link that was used since, or a browser that was signed out, would be good again.
  afterRollback(context.db, 'dashboard-rollback', await context.engine.read('about'), () =>
    access.signIns.revokeAll(),
  );

  const subject = 'dashboard';
  const proxy = context.settings().dashboardUrl;
  let address = '';
  let finding: Finding;
  try {
    address = `http://${HOST}:${await listen(server, context)}`;
    finding = {
      level: 'ok',
      subject,
      detail: `It listens at ${address}${proxy ? `, behind ${proxy}` : ''}.`,
    };
  } catch (error) {
    const why = codeOf(error) === 'EADDRINUSE' ? 'another program uses it' : messageOf(error);
    finding = {
      level: 'warning',
      subject,
      detail: `The dashboard is off, because it could not take port ${context.settings().dashboardPort}: ${why}.`,
      fix: 'Set `HERO_DASHBOARD_PORT` to another port, or to 0 for any free one, and restart Hero.',
    };
  }

  function signInLink(): string {
    if (finding.level !== 'ok') throw new HeroError('unavailable', `${finding.detail} ${finding.fix}`);
    return `${address}/sign-in/${access.signIns.newLink()}`;
  }

  if (finding.level !== 'ok') context.log.warn(`${finding.detail} ${finding.fix}`);
  else if (process.stdout.isTTY) {
    const life = `works once, for ${LINK_LIFE_MS / 60_000} minutes`;
    context.log.info(`Dashboard: ${signInLink()} (${life}; \`hero dashboard\` prints another)`);
  } else {
    // Anything but a terminal is a log, which is kept, and which others may read.
    context.log.info(`Dashboard: ${address} (\`hero dashboard\` prints a link that signs you in)`);
  }

  const verb = frontEndVerb({
    ...DASHBOARD_VERB,
    input: z.object({ revoke: z.boolean().optional() }),
    async run({ revoke }) {
      if (revoke) access.signIns.revokeAll();
      const localUrl = signInLink();
      const expiresAt = Date.now() + LINK_LIFE_MS;
      if (!proxy) return { text: localUrl, data: { url: localUrl, expiresAt } };

      const url = `${proxy}/sign-in/${access.signIns.newLink({ https: true })}`;
      const { renderUnicodeCompact } = await import('uqr');
      const block = `${renderUnicodeCompact(url, { border: 2 })}\n\nOn this machine: ${localUrl}`;
      return { text: url, block, data: { url, localUrl, expiresAt } };
    },
  });
  return {
    verbs: [verb],
    findings: async () => [finding],
    async stop() {
      closeSockets();
      server.close().closeAllConnections();
    },
  };
}

/** When any port will do, the last one is tried first, so that open pages find the daemon again. */
async function listen(server: Server, { db, settings }: DashboardContext): Promise<number> {
  const bind = (port: number): Promise<unknown> => once(server.listen(port, HOST), 'listening');
  const wanted = settings().dashboardPort;
  const state = new DocumentTable<{ port: number }>(db, 'dashboard_state');
  const last = state.get('port');
  if (wanted === 0 && last) await bind(last).catch(() => bind(0));
  else await bind(wanted);

  const address = server.address();
  const port = typeof address === 'object' && address ? address.port : wanted;
  if (wanted === 0) state.set('port', port);
  return port;
}

function createApp(context: DashboardContext, access: Access): Hono {
  const app = new Hono();
  app.use((http, next) => {
    const policy = http.req.path.startsWith('/terminal/') ? TERMINAL_POLICY : PAGE_POLICY;
    http.header('Content-Security-Policy', policy);
    http.header('X-Content-Type-Options', 'nosniff');
    http.header('Referrer-Policy', 'same-origin');
    http.header('Cross-Origin-Resource-Policy', 'same-origin');
    http.header('Cross-Origin-Opener-Policy', 'same-origin');
    http.header('Cache-Control', 'no-store');
    return next();
  });
  access.guard(app);
  const forText = limitTo(MAX_BODY_BYTES, 'That is too long to send. Put it in a file, and name the file.');
  // Base64 takes four bytes for three.
  const forFiles = limitTo(
    MAX_BODY_BYTES + Math.ceil((MOST_ATTACHED_BYTES * 4) / 3),
    `That is too much to send. The files of one message may have ${MOST_ATTACHED_BYTES / 1e6} MB together.`,
  );
  app.use((http, next) =>
    (/^\/api\/sessions\/\w+\/say$/.test(http.req.path) ? forFiles : forText)(http, next),
  );
  for (const addRoutes of [overview, personal, session, changes, journal, doctor, monitoring])
    addRoutes(app, context);
  app.all('/api/*', () => {
    throw new HeroError('not_found', 'The API has no such route.');
  });

  // The bundled browser code. It holds no data, so it needs no cookie.
  app.get('/assets/:name{[a-z]+\\.[a-z]+}', (http) => send(http, http.req.param('name')));
  app.get('/terminal/:id', (http) => send(http, 'terminal.html'));
  // The browser picks the page from the path.
  app.get('*', (http) =>
    /^\/(assets|terminal)\//.test(http.req.path) ? http.notFound() : send(http, 'app.html'),
  );

  app.onError((cause, http) => {
    const { code, message } = explain(cause, context);
    return http.json({ error: { code, message } }, STATUSES[code] ?? 400);
  });
  return app;
}

function limitTo(maxSize: number, refusal: string): MiddlewareHandler {
  return bodyLimit({
    maxSize,
    onError() {
      throw new HeroError('invalid_input', refusal);
    },
  });
}

function explain(cause: Error, { db, log }: DashboardContext): HeroError {
  if (cause instanceof HeroError) return cause;
  if (cause instanceof ZodError) return new HeroError('invalid_input', z.prettifyError(cause));
  if (cause instanceof SyntaxError) return new HeroError('invalid_input', 'The body is not JSON.');
  log.error({ err: cause }, 'A dashboard request failed');
  return storageError(cause, db.path) ?? new HeroError('internal', "That failed. The daemon's log says why.");
}

async function send(http: Context, name: string): Promise<Response> {
  const text = await readFile(new URL(name, BUNDLE), 'utf8').catch(() => undefined);
  if (text === undefined) return http.notFound();
  return http.body(text, 200, { 'Content-Type': getMimeType(name) ?? 'text/plain' });
}
