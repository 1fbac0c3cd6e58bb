import { Readable } from 'node:stream';
import { z } from 'zod';
import { operator, type Routes, sessionOf } from '../context.js';
import { attachment } from '../downloads.js';

const scope = z.object({
  turn: z.coerce.number('The turn must be a number.').int().optional(),
  path: z.string().optional(),
});

export const changes: Routes = (app, context) => {
  const { engine } = context;

  app.get('/api/sessions/:id/changes', async (http) => {
    const input = { ...scope.parse(http.req.query()), session: http.req.param('id') };
    return http.json((await engine.run({ caller: operator(), verb: 'changes', input })).data);
  });

  app.get('/api/sessions/:id/changes.diff', async (http) => {
    const { id } = await sessionOf(context, http.req.param('id'));
    const { turn } = scope.parse(http.req.query());
    const input = { session: id, turn, download: true };
    const { file } = await engine.run({ caller: operator(), verb: 'changes', input });
    const name = turn === undefined ? `${id}.diff` : `${id}-turn-${turn}.diff`;
    return attachment(http, name, 'text/x-diff', Readable.from([Buffer.from(file?.base64 ?? '', 'base64')]));
  });
};
