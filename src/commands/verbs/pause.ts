import { z } from 'zod';
import { confirmation, sessionCommand } from '../command.js';

export const pause = sessionCommand({
  name: 'pause',
  summary: 'Suspend its processes and hold its input',
  access: 'owner',
  needsProgram: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.state === 'paused') return { text: `\`${session.id}\` is already paused.` };
    await sessions.pause(session.id, caller);
    return confirmation(context, `Paused \`${session.id}\`.`);
  },
});
