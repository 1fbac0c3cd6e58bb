import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { globalCommand } from '../command.js';
import { sendFile } from '../send-file.js';
import { workspaceFile } from '../verbs/get.js';
import { ownSession } from './reach.js';
import { textUpTo } from './safe-text.js';

const MAX_NOTE_BYTES = 2500;

export const notify = globalCommand({
  name: 'notify',
  summary: "Post a short note, a file from the workspace, or both to your own session's Slack thread.",
  access: 'member',
  via: ['bridge'],
  queuesText: true,
  input: z.strictObject({
    text: textUpTo(MAX_NOTE_BYTES).optional().describe(`Plain text, up to ${MAX_NOTE_BYTES} bytes`),
    file: z
      .string()
      .min(1, 'is empty')
      .max(4096, 'is too long')
      .optional()
      .describe('A path in the workspace'),
  }),
  async run(context, { text, file }) {
    const { store, caller } = context;
    const session = ownSession(context);
    if (!text && !file) throw new HeroError('invalid_input', 'Give `text`, `file` or both.');
    if (!session?.channel) {
      throw new HeroError(
        'wrong_state',
        'You have no Slack thread to post to. Say it in your answer instead.',
      );
    }

    if (file) await sendFile({ ...context, session }, await workspaceFile({ ...context, session }, file));
    if (text) {
      // Labelled, so that it cannot pass for Hero's own words.
      const note = `Note from the agent: ${text}`;
      store.journal.append(session.id, { kind: 'notice', level: 'info', text: note }, caller);
    }
    return { text: '', data: { session: session.id, result: 'Queued for the thread.' } };
  },
});
