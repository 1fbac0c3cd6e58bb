import { z } from 'zod';
import type { Routes } from '../context.js';
import { viewOf } from '../session-views.js';
import type { SearchPage } from '../views.js';

const PAGE_MATCHES = 30;

const query = z.object({
  q: z.string().max(500, 'Search for at most 500 characters.').default(''),
  before: z.coerce.number().int().positive().optional(),
});

export const search: Routes = (app, { engine }) => {
  app.get('/api/search', async (http) => {
    const { q, before } = query.parse(http.req.query());
    const found = await engine.read('search', { words: q, limit: PAGE_MATCHES + 1, before });
    const matches = await Promise.all(
      found.slice(0, PAGE_MATCHES).map(async ({ sessionId: id, ...match }) => {
        const [session] = await engine.read('sessions', { id });
        return { ...match, session: session && viewOf(session) };
      }),
    );
    const { lastSeq, indexedSeq } = await engine.read('figures');
    return http.json<SearchPage>({
      matches,
      older: found.length > PAGE_MATCHES ? matches.at(-1)?.position : undefined,
      unread: lastSeq - indexedSeq,
    });
  });
};
