import { z } from 'zod';
import { descendantsOf } from '../../domain/family.js';
import { sessionCommand } from '../command.js';
import { assertNotOwn, sessionField, summaryOf } from './reach.js';

export const stopSession = sessionCommand({
  name: 'stop_session',
  summary: 'Stop a worker and its own workers, ending all their processes.',
  access: 'owner',
  via: ['bridge'],
  input: z.strictObject({ session: sessionField }),
  async run(context) {
    const { store, sessions, session, caller } = context;
    assertNotOwn(context, 'stop');
    const stopped = [session, ...descendantsOf(session.id, store.sessions.current())]
      .filter(({ state }) => state !== 'closed' && state !== 'archived')
      .map(({ id }) => id);
    await Promise.all(stopped.map((id) => sessions.stop(id, caller, 'Stopped through the bridge.')));
    return { text: '', data: { ...summaryOf(store, store.sessions.get(session.id) ?? session), stopped } };
  },
});
