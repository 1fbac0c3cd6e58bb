import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { ZodError, z } from 'zod';
import { MAX_BODY_BYTES } from '../commands/gateway.js';
import { type ErrorCode, HeroError } from '../domain/errors.js';
import type { Access } from './access.js';
import type { DashboardContext } from './context.js';
import { ROUTES } from './routes/index.js';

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
    http.header(
      'Content-Security-Policy',
      http.req.path.startsWith('/terminal/') ? TERMINAL_POLICY : PAGE_POLICY,
    );
    http.header('X-Content-Type-Options', 'nosniff');
    http.header('Referrer-Policy', 'same-origin');
    http.header('Cross-Origin-Resource-Policy', 'same-origin');
    http.header('Cross-Origin-Opener-Policy', 'same-origin');
    http.header('Cache-Control', 'no-store');
    return next();
  });
  access.guard(app);
  app.use(
    bodyLimit({
      maxSize: MAX_BODY_BYTES,
      onError() {
        throw new HeroError(
          'invalid_input',
          'That is too long to send. Put it in a file, and name the file.',
        );
      },
    }),
  );
  for (const addRoutes of ROUTES) addRoutes(app, context);

  app.onError((cause, http) => {
    const { code, message } = explain(cause, context);
    return http.json({ error: { code, message } }, STATUSES[code] ?? 400);
  });
  return app;
}

function explain(cause: Error, { log }: DashboardContext): HeroError {
  if (cause instanceof HeroError) return cause;
  if (cause instanceof ZodError) return new HeroError('invalid_input', z.prettifyError(cause));
  if (cause instanceof SyntaxError) return new HeroError('invalid_input', 'The body is not JSON.');
  log.error({ err: cause }, 'A dashboard request failed');
  return new HeroError('internal', "That failed. The daemon's log says why.");
}
