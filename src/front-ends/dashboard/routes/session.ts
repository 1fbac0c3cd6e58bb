import { join } from 'node:path';
import { z } from 'zod';
import { transcriptOf } from '../../../api/transcript.js';
import type { Session } from '../../../domain/session.js';
import { readSpool } from '../../../host/capture/spool.js';
import { spoolDirOf } from '../../../host/tmux/session-panes.js';
import { operator, type Routes } from '../context.js';
import { attachment } from '../downloads.js';
import { sessionOf, viewsOf } from '../session-views.js';
import { justPast, transcriptPage } from '../transcript-page.js';
import type { SessionDetails, SessionPage } from '../views.js';

const TIMELINE_ENTRIES = 30;

const seq = z.coerce.number().int().nonnegative().optional();
const range = z.object({ after: seq, before: seq, at: seq });

export const session: Routes = (app, context) => {
  const { store, gateway } = context;

  app.get('/api/sessions/:id', (http) => {
    const found = sessionOf(context, http.req.param('id'));
    const { id } = found;
    const { after, before, at } = range.parse(http.req.query());
    return http.json<SessionPage>({
      ...transcriptPage(store.journal, id, { after, before: at ? justPast(store.journal, id, at) : before }),
      session: viewsOf(context, [found])[0] ?? found,
      seq: store.journal.lastSeq(),
      draft: store.drafts.get(id),
      requests: store.requests.open(id).map(({ id, request }) => ({ id, request })),
    });
  });

  app.get('/api/sessions/:id/details', (http) => {
    const found = sessionOf(context, http.req.param('id'));
    const moves = store.journal.read({
      sessionId: found.id,
      kinds: ['session.state', 'session.created'],
      newestFirst: true,
      limit: TIMELINE_ENTRIES,
    });
    const workers = store.sessions.current().filter(({ parentId }) => parentId === found.id);
    return http.json<SessionDetails>({
      timeline: moves.map(({ seq, at, event }) =>
        event.kind === 'session.state'
          ? { seq, at, state: event.to, reason: event.reason }
          : { seq, at, state: 'creating' },
      ),
      workers: viewsOf(context, workers),
      threadUrl: threadUrlOf(found),
    });
  });

  app.get('/api/sessions/:id/transcript', (http) => {
    const { id } = sessionOf(context, http.req.param('id'));
    return attachment(http, `${id}.txt`, 'text/plain; charset=utf-8', transcriptOf(store.journal, id));
  });

  app.get('/api/sessions/:id/raw', async (http) => {
    const { id } = sessionOf(context, http.req.param('id'));
    await gateway.run('download', { session: id, transcript: 'raw' }, operator());
    const spoolDir = spoolDirOf(join(context.settings().paths.sessions, id));
    return attachment(http, `${id}.raw`, 'application/octet-stream', readSpool(spoolDir));
  });
};

function threadUrlOf({ channel, threadTs }: Session): string | undefined {
  return channel && threadTs && `https://slack.com/archives/${channel}/p${threadTs.replace('.', '')}`;
}

const key = z.uuid().optional();
const command = z.object({ input: z.unknown().optional(), key });
const reply = z.object({ text: z.string(), key });

export const commands: Routes = (app, context) => {
  app.post('/api/commands/:verb', async (http) => {
    const { input, key } = command.parse(await http.req.json());
    return http.json(await context.gateway.run(http.req.param('verb'), input, operator(key)));
  });

  app.post('/api/sessions/:id/say', async (http) => {
    const { text, key } = reply.parse(await http.req.json());
    const sessionId = sessionOf(context, http.req.param('id')).id;
    return http.json(await context.gateway.say(text, { ...operator(key), sessionId }));
  });
};
