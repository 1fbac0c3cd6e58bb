import { z } from 'zod';
import { entryInWords } from '../../../api/describe.js';
import { actorIdOf } from '../../../domain/actor.js';
import { messageOf } from '../../../domain/errors.js';
import { EVENT_KINDS, kindsNamed } from '../../../domain/events.js';
import { shorten } from '../../../domain/text.js';
import { seqAt } from '../../../engine/journal/figures.js';
import type { AuditEntry, JournalQuery } from '../../../engine/journal/journal.js';
import { verifyChain } from '../../../engine/journal/verify.js';
import type { Store } from '../../../engine/store.js';
import type { Routes } from '../context.js';
import { attachment, csvLine } from '../downloads.js';
import type { AuditPage, AuditRow, ChainStatus } from '../views.js';

const PAGE_ROWS = 50;
const DETAIL_CHARACTERS = 4000;
const STRIDE_ENTRIES = 20_000;

const text = z.string().trim().max(300);
const whole = z.coerce.number().int().nonnegative().optional();
const filters = z.object({
  session: text.toLowerCase().optional(),
  user: text.transform(actorIdOf).optional(),
  kind: text
    .toLowerCase()
    .transform(kindsNamed)
    .refine((kinds) => kinds.length > 0, `Choose from: ${EVENT_KINDS.join(', ')}.`)
    .optional(),
  trail: text.optional(),
  since: whole,
  until: whole,
  before: whole,
});

export const audit: Routes = (app, { store }) => {
  app.get('/api/audit', async (http) => {
    const query = queryOf(store, http.req.query());
    const entries = await newest(store, query, PAGE_ROWS + 1);
    const rows = entries.slice(0, PAGE_ROWS).map(rowOf);
    return http.json<AuditPage>({ rows, older: entries.length > PAGE_ROWS ? rows.at(-1)?.seq : undefined });
  });

  app.get('/api/audit.csv', (http) => {
    const entries = store.journal.scanAudit(queryOf(store, http.req.query()));
    return attachment(http, 'hero-audit.csv', 'text/csv; charset=utf-8', csvOf(entries));
  });

  // The walk takes seconds on a long journal, so it is made once, and again only when someone asks.
  let status: Promise<ChainStatus> | undefined;
  let walking = false;
  app.on(['GET', 'POST'], '/api/audit/chain', async (http) => {
    if (!status || (http.req.method === 'POST' && !walking)) {
      walking = true;
      status = chainStatus(store).finally(() => {
        walking = false;
      });
    }
    return http.json(await status);
  });
};

/** Times become bounds on `seq`, which every index of the journal can use. */
function queryOf(store: Store, given: unknown): JournalQuery {
  const { session, user, kind, trail, since, until, before = Number.MAX_SAFE_INTEGER } = filters.parse(given);
  return {
    sessionId: session,
    actor: user,
    kinds: kind,
    trail,
    after: since === undefined ? undefined : seqAt(store, since) - 1,
    before: Math.min(before, until === undefined ? store.journal.lastSeq() + 1 : seqAt(store, until + 1)),
  };
}

/** A stretch at a time: two filters that seldom meet can lead through the whole journal. */
async function newest({ journal }: Store, query: JournalQuery, limit: number): Promise<AuditEntry[]> {
  const entries: AuditEntry[] = [];
  const floor = query.after ?? 0;
  for (
    let before = query.before ?? 0;
    before > floor + 1 && entries.length < limit;
    before -= STRIDE_ENTRIES
  ) {
    const after = Math.max(floor, before - STRIDE_ENTRIES - 1);
    entries.push(
      ...journal.readAudit({ ...query, after, before, newestFirst: true, limit: limit - entries.length }),
    );
    await new Promise(setImmediate);
  }
  return entries;
}

function rowOf(entry: AuditEntry): AuditRow {
  const { event, ...head } = entry;
  const detail = shorten(JSON.stringify(event, null, 2), DETAIL_CHARACTERS);
  return { ...head, kind: event.kind, words: entryInWords(entry), detail };
}

async function* csvOf(entries: AsyncIterable<AuditEntry>): AsyncGenerator<string> {
  // Excel reads a file as UTF-8 only after a byte order mark.
  yield `\ufeff${csvLine(['seq', 'time', 'session', 'via', 'actor', 'kind', 'trail', 'summary', 'event'])}`;
  for await (const entry of entries) {
    const { seq, at, sessionId = '', actor, trail = '', event } = entry;
    const head = [`${seq}`, new Date(at).toISOString(), sessionId, actor.via, actor.id];
    yield csvLine([...head, event.kind, trail, entryInWords(entry), JSON.stringify(event)]);
  }
}

async function chainStatus(store: Store): Promise<ChainStatus> {
  const said = (intact: boolean, words: string): ChainStatus => ({ intact, words, checkedAt: Date.now() });
  try {
    const verdict = await verifyChain(store);
    return verdict.intact
      ? said(true, `The chain is intact through entry ${verdict.entries.toLocaleString('en-US')}.`)
      : said(false, `Entry ${verdict.seq} was ${verdict.fault}. ${verdict.detail}`);
  } catch (error) {
    return said(false, `The journal could not be read: ${messageOf(error)}.`);
  }
}
