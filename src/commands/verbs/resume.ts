import { z } from 'zod';
import { isLive } from '../../domain/lifecycle.js';
import { confirmation, sessionCommand } from '../command.js';

export const resume = sessionCommand({
  name: 'resume',
  summary: 'Continue a paused session, or revive a stopped one',
  access: 'owner',
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (isLive(session.state) && session.state !== 'paused') {
      return { text: `\`${session.id}\` is ${session.state}, so there is nothing to resume.` };
    }
    await sessions.resume(session.id, caller);
    return confirmation(context, `Resumed \`${session.id}\`.`);
  },
});
