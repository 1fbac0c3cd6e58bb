import { z } from 'zod';
import { transcriptOf } from '../../../api/transcript.js';
import type { Session } from '../../../domain/session.js';
import { addressOf } from '../../slack/tables.js';
import { operator, type Routes } from '../context.js';
import { attachment } from '../downloads.js';
import { sessionOf, viewOf, viewsOf } from '../session-views.js';
import { justPast, transcriptPage } from '../transcript-page.js';
import type { SessionDetails, SessionPage } from '../views.js';

const TIMELINE_ENTRIES = 30;

const seq = z.coerce.number().int().nonnegative().optional();
const range = z.object({ after: seq, before: seq, at: seq });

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
    return http.json<SessionPage>({
      ...page,
      session: viewOf(found, heartbeatAt),
      seq: lastSeq,
      draft,
      requests,
    });
  });

  app.get('/api/sessions/:id/details', async (http) => {
    const found = await sessionOf(context, http.req.param('id'));
    const moves = await engine.read('entries', {
      sessionId: found.id,
      kinds: ['session.state', 'session.created'],
      newestFirst: true,
      limit: TIMELINE_ENTRIES,
    });
    return http.json<SessionDetails>({
      timeline: moves.map(({ seq, at, event }) =>
        event.kind === 'session.state'
          ? { seq, at, state: event.to, reason: event.reason }
          : { seq, at, state: 'creating' },
      ),
      workers: (await viewsOf(context, {})).filter(({ parentId }) => parentId === found.id),
      threadUrl: threadUrlOf(found),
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
};

function threadUrlOf(session: Session): string | undefined {
  const { channel, threadTs } = addressOf(session);
  return channel && threadTs && `https://slack.com/archives/${channel}/p${threadTs.replace('.', '')}`;
}

const key = z.uuid().optional();
const command = z.object({ input: z.unknown().optional(), key });
const reply = z.object({ text: z.string(), key });

export const commands: Routes = (app, context) => {
  app.post('/api/commands/:verb', async (http) => {
    const { input, key } = command.parse(await http.req.json());
    return http.json(
      await context.engine.run({ caller: operator(key), verb: http.req.param('verb'), input }),
    );
  });

  app.post('/api/sessions/:id/say', async (http) => {
    const { text, key } = reply.parse(await http.req.json());
    const { id: sessionId } = await sessionOf(context, http.req.param('id'));
    return http.json(await context.engine.run({ caller: { ...operator(key), sessionId }, reply: text }));
  });
};
