import type { SessionId } from '../../domain/session.js';
import { type Rendered, summary } from './blocks.js';
import { commandButton } from './controls.js';
import { escapeText } from './text.js';

export function renderChanges(session: SessionId, line: string): Rendered {
  const accessory = commandButton('Diff', 'diff', { session });
  const text = { type: 'mrkdwn', text: escapeText(line), verbatim: true } as const;
  return { text: summary(line), blocks: [{ type: 'section', text, accessory }] };
}
