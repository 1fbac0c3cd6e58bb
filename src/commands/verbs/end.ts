import { z } from 'zod';
import { confirmation, sessionCommand } from '../command.js';

export const end = sessionCommand({
  name: 'end',
  summary: 'Close it for good',
  access: 'owner',
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.endedAt) return { text: `\`${session.id}\` has already ended.` };
    await sessions.end(session.id, caller);
    return confirmation(context, `Ended \`${session.id}\`.`);
  },
});
