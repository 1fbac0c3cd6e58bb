import { z } from 'zod';
import { operator, type Routes } from '../context.js';
import { sessionOf } from '../session-views.js';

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
