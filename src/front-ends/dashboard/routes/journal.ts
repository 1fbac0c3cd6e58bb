import { z } from 'zod';
import { entryInWords } from '../../../api/describe.js';
import type { Engine } from '../../../api/engine.js';
import { messageOf } from '../../../domain/errors.js';
import { type AuditEntry, EVENT_KINDS, type JournalQuery, kindsNamed } from '../../../domain/events.js';
import { shorten } from '../../../domain/text.js';
import { type Routes, viewOf } from '../context.js';
import { attachment, csvLine } from '../downloads.js';
import { actorFilter, namesOfUsers } from '../people.js';
import type { AuditPage, AuditRow, ChainStatus, Names, SearchPage } from '../views.js';

const PAGE_ROWS = 50;
const PAGE_MATCHES = 30;
const DETAIL_CHARACTERS = 4000;

const text = z.string().trim().max(300);
const whole = z.coerce.number().int().nonnegative().optional();
const filters = z.object({
  session: text.toLowerCase().optional(),
  user: text.optional(),
  kind: text
    .toLowerCase()
    .transform(kindsNamed)
    .refine((kinds) => kinds.length > 0, `Choose from: ${EVENT_KINDS.join(', ')}.`)
    .optional(),
  trail: text.optional(),
  since: whole,
  until: whole,
  before: whole,
  after: whole,
});
const searchQuery = z.object({
  q: z.string().max(500, 'Search for at most 500 characters.').default(''),
  before: z.coerce.number().int().positive().optional(),
});

export const journal: Routes = (app, context) => {
  const { engine } = context;

  app.get('/api/audit', async (http) => {
    const names = await namesOfUsers(context);
    const query = queryOf(http.req.query(), names);
    const newestFirst = http.req.query('order') !== 'oldest';
    const entries = await engine.read('audit', { ...query, newestFirst, limit: PAGE_ROWS + 1 });
    const rows = entries.slice(0, PAGE_ROWS).map((entry) => rowOf(entry, names));
    const next = entries.length > PAGE_ROWS ? rows.at(-1)?.seq : undefined;
    if (newestFirst) return http.json<AuditPage>({ rows, older: next });
    const [first] = query.after ? await engine.read('audit', { ...query, after: 0, limit: 1 }) : entries;
    return http.json<AuditPage>({ rows, newer: next, startedAt: first?.at });
  });

  app.get('/api/audit.csv', async (http) => {
    const entries = allOf(engine, queryOf(http.req.query(), await namesOfUsers(context)));
    return attachment(http, 'hero-audit.csv', 'text/csv; charset=utf-8', csvOf(entries));
  });

  // The walk takes seconds on a long journal, so it is made once, and again only when someone asks.
  let status: Promise<ChainStatus> | undefined;
  let walking = false;
  app.on(['GET', 'POST'], '/api/audit/chain', async (http) => {
    if (!status || (http.req.method === 'POST' && !walking)) {
      walking = true;
      status = chainStatus(engine).finally(() => {
        walking = false;
      });
    }
    return http.json(await status);
  });

  app.get('/api/search', async (http) => {
    const { q, before } = searchQuery.parse(http.req.query());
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

function queryOf(given: unknown, names: Names): JournalQuery {
  const { session, user, kind, trail, ...range } = filters.parse(given);
  return { ...range, ...(user && actorFilter(user, names)), sessionId: session, kinds: kind, traceId: trail };
}

/** Oldest first, up to the entry that was the newest at the start. */
async function* allOf(engine: Engine, query: JournalQuery): AsyncGenerator<AuditEntry> {
  const before = query.before ?? (await engine.read('figures')).lastSeq + 1;
  for (let after: number | undefined = query.after ?? 0; after !== undefined; ) {
    const page: AuditEntry[] = await engine.read('audit', { ...query, after, before });
    yield* page;
    after = page.at(-1)?.seq;
  }
}

function rowOf(entry: AuditEntry, names: Names): AuditRow {
  const { event, traceId, ...head } = entry;
  const detail = shorten(JSON.stringify(event, null, 2), DETAIL_CHARACTERS);
  const actorName = Object.hasOwn(names, head.actor.id) ? names[head.actor.id] : undefined;
  return { ...head, actorName, trail: traceId, kind: event.kind, words: entryInWords(entry), detail };
}

async function* csvOf(entries: AsyncIterable<AuditEntry>): AsyncGenerator<string> {
  // Excel reads a file as UTF-8 only after a byte order mark.
  yield `\ufeff${csvLine(['seq', 'time', 'session', 'via', 'actor', 'kind', 'trail', 'summary', 'event'])}`;
  for await (const entry of entries) {
    const { seq, at, sessionId = '', actor, traceId = '', event } = entry;
    const head = [`${seq}`, new Date(at).toISOString(), sessionId, actor.via, actor.id];
    yield csvLine([...head, event.kind, traceId, entryInWords(entry), JSON.stringify(event)]);
  }
}

async function chainStatus(engine: Engine): Promise<ChainStatus> {
  const said = (intact: boolean, words: string): ChainStatus => ({ intact, words, checkedAt: Date.now() });
  try {
    const verdict = await engine.read('chain');
    return verdict.intact
      ? said(true, `The chain is intact through entry ${verdict.entries.toLocaleString('en-US')}.`)
      : said(false, `Entry ${verdict.seq} was ${verdict.fault}. ${verdict.detail}`);
  } catch (error) {
    return said(false, `The journal could not be read: ${messageOf(error)}.`);
  }
}
