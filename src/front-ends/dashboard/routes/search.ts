import { z } from 'zod';
import { indexedThrough, SearchIndex } from '../../../engine/journal/search.js';
import type { Routes } from '../context.js';
import type { SearchPage } from '../views.js';

const PAGE_MATCHES = 30;

const query = z.object({
  q: z.string().max(500, 'Search for at most 500 characters.').default(''),
  before: z.coerce.number().int().positive().optional(),
});

export const search: Routes = (app, { store }) => {
  const index = new SearchIndex(store.sql);

  app.get('/api/search', (http) => {
    const { q, before } = query.parse(http.req.query());
    const found = index.find(q, PAGE_MATCHES + 1, before);
    const matches = found
      .slice(0, PAGE_MATCHES)
      .map(({ sessionId, ...match }) => ({ ...match, session: store.sessions.get(sessionId) }));
    return http.json<SearchPage>({
      matches,
      older: found.length > PAGE_MATCHES ? matches.at(-1)?.position : undefined,
      unread: store.journal.lastSeq() - indexedThrough(store),
    });
  });
};
