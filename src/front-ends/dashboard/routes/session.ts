import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import type { LinkedEntry } from '../../../api/conversation.js';
import { DAMAGED_ENTRY } from '../../../api/describe.js';
import type { Engine } from '../../../api/engine.js';
import { transcriptOf } from '../../../api/transcript.js';
import { commandLineIn, takesFiles } from '../../../api/verbs.js';
import { HeroError } from '../../../domain/errors.js';
import type { HeroEvent, JournalQuery } from '../../../domain/events.js';
import { imageTypeOf } from '../../../domain/images.js';
import type { SessionId } from '../../../domain/session.js';
import { operator, type Routes, sessionOf, viewOf, viewsOf } from '../context.js';
import { attachment } from '../downloads.js';
import type { SessionDetails, SessionPage, TranscriptPage } from '../views.js';

const SHOWN: HeroEvent['kind'][] = [
  ...(['input.queued', 'input.held', 'input.dispatched', 'input.accepted'] as const),
  ...(['input.refused', 'input.uncertain', 'prompt.typed', 'output', 'output.skipped'] as const),
  ...(['message', 'step', 'notice', 'turn.ended', 'journal.erased', 'journal.pruned'] as const),
  ...(['request.opened', 'request.answered', 'request.closed', 'files.changed', 'file'] as const),
  'session.state',
];

const PAGE_ENTRIES = 300;
const PAGE_CHARACTERS = 300_000;
/** One entry can hold 256 KB, so a page is read a few at a time. */
const READ_ENTRIES = 8;
const TIMELINE_ENTRIES = 30;

const seq = z.coerce.number().int().nonnegative().optional();
const range = z.object({ after: seq, before: seq, at: seq });
const key = z.uuid().optional();
const command = z.object({ input: z.unknown().optional(), key });
const file = z.object({ name: z.string().min(1).max(1000), base64: z.base64() });
const reply = z.object({ text: z.string(), files: z.array(file).default([]), key });

export const session: Routes = (app, context) => {
  const { engine } = context;

  app.get('/api/sessions/:id', async (http) => {
    const { after, before, at } = range.parse(http.req.query());
    // First, so that whatever changes meanwhile is in the next page.
    const { lastSeq, heartbeatAt } = await engine.read('figures');
    const found = await sessionOf(context, http.req.param('id'));
    const { id, requests } = found;
    const draft = await engine.read('draft', { id });
    const end = at ? await justPast(engine, id, at) : (before ?? lastSeq + 1);
    const page = await transcriptPage(engine, id, { after, before: end });
    const session = viewOf(found, heartbeatAt);
    return http.json<SessionPage>({ ...page, session, seq: lastSeq, draft, requests });
  });

  app.get('/api/sessions/:id/details', async (http) => {
    const found = await sessionOf(context, http.req.param('id'));
    const moves = await readEntries(engine, {
      sessionId: found.id,
      kinds: ['session.state', 'session.created'],
      newestFirst: true,
      limit: TIMELINE_ENTRIES,
    });
    return http.json<SessionDetails>({
      timeline: moves.flatMap(({ seq, at, event }): SessionDetails['timeline'] => {
        if (event.kind === 'session.state') return [{ seq, at, state: event.to, reason: event.reason }];
        return event.kind === 'session.created' ? [{ seq, at, state: 'creating' }] : [];
      }),
      workers: (await viewsOf(context, {})).filter(({ parentId }) => parentId === found.id),
      threadUrl: context.threadUrl(found),
    });
  });

  app.get('/api/sessions/:id/transcript', async (http) => {
    const { id } = await sessionOf(context, http.req.param('id'));
    return attachment(http, `${id}.txt`, 'text/plain; charset=utf-8', transcriptOf(engine, id));
  });

  app.get('/api/sessions/:id/raw', async (http) => {
    const { id } = await sessionOf(context, http.req.param('id'));
    const raw = await engine.open({ name: 'raw', sessionId: id, caller: operator() });
    return attachment(http, `${id}.raw`, 'application/octet-stream', raw);
  });

  app.get('/api/sessions/:id/images/:snapshot', async (http) => {
    const { id } = await sessionOf(context, http.req.param('id'));
    const content = await buffer(
      await engine.open({ name: 'file', sessionId: id, snapshot: http.req.param('snapshot') }),
    );
    const type = imageTypeOf(content);
    if (!type) throw new HeroError('not_found', 'That is not an image.');
    return http.body(new Uint8Array(content), 200, { 'Content-Type': type });
  });

  app.post('/api/commands/:verb', async (http) => {
    const { input, key } = command.parse(await http.req.json());
    return http.json(await engine.run({ caller: operator(key), verb: http.req.param('verb'), input }));
  });

  app.post('/api/sessions/:id/say', async (http) => {
    const { text, files, key } = reply.parse(await http.req.json());
    const { id: sessionId } = await sessionOf(context, http.req.param('id'));
    if (files.length > 0 && !takesFiles(commandLineIn(text)))
      throw new HeroError(
        'invalid_input',
        'A `!command` takes no files. Send them in a message of their own.',
      );
    const caller = { ...operator(key), sessionId, attachments: files.length > 0 ? files : undefined };
    return http.json(await engine.run({ caller, reply: text }));
  });
};

/** The newest entries between `after` and `before` that fit in a page. */
export async function transcriptPage(
  engine: Engine,
  sessionId: SessionId,
  { after, before }: { after?: number; before?: number },
): Promise<TranscriptPage> {
  const entries: TranscriptPage['entries'] = [];
  let characters = 0;
  const query = { sessionId, kinds: SHOWN, after, newestFirst: true, limit: READ_ENTRIES };

  for (;;) {
    const some = await readEntries(engine, { ...query, before: entries[0]?.seq ?? before });
    for (const entry of some) {
      if (entries.length >= PAGE_ENTRIES || characters >= PAGE_CHARACTERS)
        return { entries, earlier: entries[0]?.seq };
      entries.unshift({ ...entry, trail: entry.traceId });
      characters += JSON.stringify(entry).length;
    }
    if (some.length < READ_ENTRIES) return { entries };
  }
}

/** The `before` of a page that shows entry `seq` and a little of what followed it. */
async function justPast(engine: Engine, sessionId: SessionId, seq: number): Promise<number> {
  let characters = 0;
  let last = seq;
  const query = { sessionId, kinds: SHOWN, after: seq, limit: 2 * READ_ENTRIES };
  for (const entry of await readEntries(engine, query)) {
    characters += JSON.stringify(entry).length;
    if (characters > PAGE_CHARACTERS / 2) break;
    last = entry.seq;
  }
  return last + 1;
}

/** One page of entries. If some are damaged, a notice stands for each of those. */
async function readEntries(engine: Engine, query: JournalQuery & { limit: number }): Promise<LinkedEntry[]> {
  const whole = await engine.read('entries', query).catch(() => undefined);
  if (whole?.every(({ event }) => event?.kind)) return whole;

  const entries: LinkedEntry[] = [];
  for (let rest = query; entries.length < query.limit; ) {
    const [next] = await engine.read('audit', { ...rest, limit: 1 });
    if (!next) break;
    const { seq } = next;
    const standIn: LinkedEntry = {
      ...next,
      event: { kind: 'notice', level: 'warning', text: DAMAGED_ENTRY },
    };
    if ('damaged' in next.event) entries.push(standIn);
    else
      entries.push(
        ...(await engine.read('entries', { after: seq - 1, before: seq + 1 }).catch(() => [standIn])),
      );
    rest = query.newestFirst ? { ...rest, before: seq } : { ...rest, after: seq };
  }
  return entries;
}
