import { z } from 'zod';
import { sessionCommand } from '../command.js';

export const verbose = sessionCommand({
  name: 'verbose',
  summary: 'List each tool step, or stop listing them',
  access: 'owner',
  agentsOnly: true,
  once: true,
  words: ['[mode]'],
  input: z.object({ mode: z.stringbool('must be on or off').optional() }),
  run({ sessions, session, caller }, { mode = !session.verbose }) {
    sessions.change(session.id, { verbose: mode }, caller);
    return { text: mode ? 'Listing each step. `!verbose off` stops that.' : 'Showing one progress line.' };
  },
});
