import { stepTitle, type Turn } from '../../../api/conversation.js';
import type { EventOf, NoticeExtras } from '../../../domain/events.js';
import type { SessionId } from '../../../domain/session.js';
import { count, shorten } from '../../../domain/text.js';
import {
  type Block,
  buttonRow,
  code,
  commandButton,
  escapeText,
  link,
  MOST_BUTTONS,
  PAGE_CHARS,
  plainAside,
  type Rendered,
  splitText,
  summary,
  words,
} from './blocks.js';

const OUTPUT_CHARS = 600;

const ICONS = { running: '⏳', done: '✓', failed: '✗' };

/** With its words, a block of this size stays under what Slack takes in one message. */
export const NOTICE_BLOCK_CHARS = 2 * PAGE_CHARS;

/** Hero's own words: plain text in which `backticks` mark code, and a `block` that is shown verbatim. */
export function renderNotice({ text, block = '' }: { text: string; block?: string }): Rendered {
  const [said = ''] = splitText(text, PAGE_CHARS);
  const [shown = ''] = splitText(block, NOTICE_BLOCK_CHARS);
  const cut = text.length - said.length + block.length - shown.length;
  return {
    text: summary(text || block),
    blocks: [
      ...(said || !shown ? [words(said)] : []),
      ...(shown ? [code(shown)] : []),
      ...(cut > 0 ? [plainAside(`Cut to fit: ${count(cut, 'more character')} not shown here.`)] : []),
    ],
  };
}

/** What follows a notice's words. */
export function noticeControls(session: SessionId, { link: target, buttons = [] }: NoticeExtras): Block[] {
  const row = buttons
    .slice(0, MOST_BUTTONS)
    .map(({ label, verb, input }) => commandButton(label, verb, { ...input, session }));
  return [...(target ? [link(target)] : []), ...(row.length > 0 ? [buttonRow(row)] : [])];
}

export function quietLine(text: string): Rendered {
  return { text: summary(text), blocks: [plainAside(text)] };
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${seconds % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function renderStep({ title, status, output }: EventOf<'step'>): Rendered {
  const { text, blocks } = quietLine(`${ICONS[status]} ${stepTitle(title)}`);
  return { text, blocks: output?.trim() ? [...blocks, code(shorten(output, OUTPUT_CHARS))] : blocks };
}

/** `tookMs` and `unfinished` are given once the turn has ended. */
export function renderProgress(
  { steps, failed, latest }: NonNullable<Turn['progress']>,
  tookMs?: number,
  unfinished = 0,
): Rendered {
  let tally = count(steps, 'step');
  if (failed > 0) tally += `, ${failed} failed`;
  if (unfinished > 0) tally += `, ${unfinished} unfinished`;
  if (tookMs === undefined) return quietLine(`⏳ ${latest} · ${tally}`);
  const took = duration(Math.max(1000, tookMs));
  if (steps > 1) return quietLine(`${tally} in ${took} · last: ${latest}`);
  if (unfinished > 0) return quietLine(`${latest} (did not finish) · ${took}`);
  return quietLine(`${failed > 0 ? ICONS.failed : ICONS.done} ${latest} · ${took}`);
}

export function renderChanges(
  session: SessionId,
  { summary: line, turn }: EventOf<'files.changed'>,
): Rendered {
  const accessory = commandButton('Diff', 'diff', { session, turn });
  const text = { type: 'mrkdwn', text: escapeText(line), verbatim: true } as const;
  return { text: summary(line), blocks: [{ type: 'section', text, accessory }] };
}
