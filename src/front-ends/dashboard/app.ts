// The dashboard's HTTP routes, and the headers and limits that they share.

import { readFile } from 'node:fs/promises';
import { type Context, Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { getMimeType } from 'hono/utils/mime';
import { ZodError, z } from 'zod';
import { MAX_BODY_BYTES } from '../../api/engine.js';
import { MOST_ATTACHED_BYTES } from '../../domain/attachments.js';
import { type ErrorCode, HeroError } from '../../domain/errors.js';
import { storageError } from '../../store/database.js';
import type { Access } from './access.js';
import type { DashboardContext } from './context.js';
import { changes } from './routes/changes.js';
import { doctor } from './routes/doctor.js';
import { journal } from './routes/journal.js';
import { monitoring } from './routes/monitoring.js';
import { overview } from './routes/overview.js';
import { personal } from './routes/personal.js';
import { session } from './routes/session.js';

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

export function createApp(context: DashboardContext, access: Access): Hono {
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
