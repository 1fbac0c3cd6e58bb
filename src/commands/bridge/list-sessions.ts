import { z } from 'zod';
import { globalCommand } from '../command.js';
import { reachableSessions, summaryOf } from './reach.js';

export const listSessions = globalCommand({
  name: 'tmux_list_sessions',
  summary: 'List your own session and your workers, with their states.',
  access: 'member',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({}),
  run({ store, caller }) {
    const sessions = reachableSessions(store, caller.actor.id).map((session) => ({
      ...summaryOf(store, session),
      you: session.id === caller.sessionId || undefined,
    }));
    return { text: '', data: { sessions } };
  },
});
