// The two unredacted views. The dashboard opens one only after its verb has passed, and so has been audited.
import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { isStarting } from '../../domain/lifecycle.js';
import { sessionCommand } from '../command.js';

export const terminal = sessionCommand({
  name: 'terminal',
  summary: "Watch a session's terminal, or type in it",
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
  input: z.object({ mode: z.enum(['view', 'control']) }),
  async run({ sessions, session }) {
    if (session.endedAt) throw new HeroError('wrong_state', 'This session has ended, so it has no terminal.');
    if (await sessions.paneOf(session.id)) return { text: '' };
    if (isStarting(session.state)) throw new HeroError('unavailable', 'The session is still starting.');
    throw new HeroError('wrong_state', 'This session has no terminal now. Resume it to get one.');
  },
});

export const download = sessionCommand({
  name: 'download',
  summary: "Download a session's raw transcript",
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
  input: z.object({ transcript: z.literal('raw') }),
  run: () => ({ text: '' }),
});
