// The bundled browser code. It holds no data, so it needs no cookie.
import { readFile } from 'node:fs/promises';
import type { Context } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import { HeroError } from '../../domain/errors.js';
import type { Routes } from '../context.js';

const BUNDLE = new URL('../web/', import.meta.url);

export const files: Routes = (app) => {
  app.all('/api/*', () => {
    throw new HeroError('not_found', 'The API has no such route.');
  });
  app.get('/assets/:name{[a-z]+\\.[a-z]+}', (http) => send(http, http.req.param('name')));
  app.get('/terminal/:id', (http) => send(http, 'terminal.html'));
  // The browser picks the page from the path.
  app.get('*', (http) =>
    /^\/(assets|terminal)\//.test(http.req.path) ? http.notFound() : send(http, 'app.html'),
  );
};

async function send(http: Context, name: string): Promise<Response> {
  const text = await readFile(new URL(name, BUNDLE), 'utf8').catch(() => undefined);
  if (text === undefined) return http.notFound();
  return http.body(text, 200, { 'Content-Type': getMimeType(name) ?? 'text/plain' });
}
