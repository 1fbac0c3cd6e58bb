import { z } from 'zod';
import { confirmation, sessionCommand } from '../command.js';
import { stateInWords } from '../describe.js';

export const stop = sessionCommand({
  name: 'stop',
  summary: 'End its processes and keep the conversation',
  access: 'owner',
  needsProgram: true,
  worksOnFullDisk: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.state === 'closed' || session.state === 'archived') {
      return { text: `\`${session.id}\` is already ${stateInWords(session)}.` };
    }
    await sessions.stop(session.id, caller);
    return confirmation(context, `Stopped \`${session.id}\`. A reply or \`resume\` revives it.`);
  },
});
