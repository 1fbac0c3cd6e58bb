import { z } from 'zod';
import { assertNotPaused, confirmation, sessionCommand } from '../command.js';

export const interrupt = sessionCommand({
  name: 'interrupt',
  summary: 'Interrupt the running turn or command',
  access: 'owner',
  once: true,
  needsProgram: true,
  worksOnFullDisk: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session } = context;
    assertNotPaused(session);
    const interrupted = await sessions.interrupt(session.id);
    return interrupted
      ? confirmation(context, `Interrupted \`${session.id}\`.`)
      : { text: 'Nothing is running.' };
  },
});
