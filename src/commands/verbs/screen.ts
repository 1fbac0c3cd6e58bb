import { z } from 'zod';
import type { Session } from '../../domain/session.js';
import { type Context, sessionCommand } from '../command.js';

export const screen = sessionCommand({
  name: 'screen',
  summary: 'Show the pane',
  access: 'guest',
  readOnly: true,
  needsProgram: true,
  input: z.object({}),
  async run(context) {
    const block = await redactedScreen(context);
    return block.trim() ? { text: '', block, data: { screen: block } } : { text: 'The screen is empty.' };
  },
});

/** The pane, after up to `history` lines of its scrollback. */
export async function redactedScreen(
  { sessions, session, store }: Context & { session: Session },
  history?: number,
): Promise<string> {
  // Unwrapped, so that a token at the edge of the screen is seen whole.
  const text = await sessions.screen(session.id, { history, joined: true });
  return store.redact(text.replace(/ +$/gm, ''));
}
