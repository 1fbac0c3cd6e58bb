import { z } from 'zod';
import { sessionCommand } from '../command.js';
import { redactedScreen } from '../verbs/screen.js';
import { sessionField, summaryOf } from './reach.js';

const LINES = { least: 1, usual: 80, most: 500 };
/** Read beyond what is asked for, so that a private key which begins further up is still known as one. */
const MARGIN_LINES = 120;

const range = `must be a whole number from ${LINES.least} to ${LINES.most}`;

export const capturePane = sessionCommand({
  name: 'tmux_capture_pane',
  summary: "Read the last lines of a session's pane, with secrets redacted. Do this before you type into it.",
  access: 'owner',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({
    session: sessionField,
    lines: z.int(range).min(LINES.least, range).max(LINES.most, range).default(LINES.usual),
  }),
  async run(context, { lines }) {
    const screen = await redactedScreen(context, lines + MARGIN_LINES);
    const output = screen.trimEnd().split('\n').slice(-lines).join('\n');
    return { text: '', data: { ...summaryOf(context.store, context.session), output } };
  },
});
