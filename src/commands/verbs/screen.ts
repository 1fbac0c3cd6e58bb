import { z } from 'zod';
import { sessionCommand } from '../command.js';

export const screen = sessionCommand({
  name: 'screen',
  summary: 'Show the pane',
  access: 'guest',
  readOnly: true,
  input: z.object({}),
  async run({ sessions, session, store }) {
    const pane = await sessions.worker(session.id).program.mainPane();
    // Unwrapped, so that a token at the edge of the screen is seen whole.
    const block = store.redact((await pane.screen({ joined: true })).replace(/ +$/gm, ''));
    return block.trim() ? { text: '', block, data: { screen: block } } : { text: 'The screen is empty.' };
  },
});
