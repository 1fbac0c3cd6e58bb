import { stepTitle, type Turn } from '../../../api/conversation.js';
import type { Reply } from '../../../api/engine.js';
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
  plain,
  plainAside,
  type Rendered,
  richText,
  splitText,
  summary,
  words,
} from './blocks.js';

const OUTPUT_CHARS = 600;
/** With their links, this many items stay under what Slack takes in one message. */
const LINKED_ITEMS = 20;

const ICONS = { running: '⏳', done: '✓', failed: '✗' };

/** With its words, a block of this size stays under what Slack takes in one message. */
export const NOTICE_BLOCK_CHARS = 2 * PAGE_CHARS;

/** Hero's own words: plain text in which `backticks` mark code, and a `block` that is shown verbatim. */
export function renderNotice({ text, block = '', people, list }: Reply): Rendered {
  if (list) return renderList(text, list);
  const [said = ''] = splitText(text, PAGE_CHARS);
  const [shown = ''] = splitText(block, NOTICE_BLOCK_CHARS);
  const cut = text.length - said.length + block.length - shown.length;
  return {
    text: summary(text || block),
    blocks: [
      ...(said || !shown ? [words(said, people)] : []),
      ...(shown ? [code(shown)] : []),
      ...(cut > 0 ? [plainAside(`Cut to fit: ${count(cut, 'more character')} not shown here.`)] : []),
    ],
  };
}

function renderList(text: string, list: NonNullable<Reply['list']>): Rendered {
  const items = list.slice(0, LINKED_ITEMS).map(({ title, url, detail }) =>
    richText([
      { ...(url ? { type: 'link', url } : { type: 'text' }), text: title, style: { bold: true } },
      { type: 'text', text: `\n${detail}` },
    ]),
  );
  const rest = list.slice(LINKED_ITEMS).map(({ detail }) => detail.split('\n')[0]);
  const [shown = ''] = splitText(rest.join('\n'), PAGE_CHARS);
  const cut = rest.length - shown.trimEnd().split('\n').length;
  return {
    text: summary(text || count(list.length, 'result')),
    blocks: [
      ...(text ? [words(text)] : []),
      ...items,
      ...(shown ? [code(shown)] : []),
      ...(cut > 0 ? [plainAside(`And ${cut} more. Add words to narrow the list.`)] : []),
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

type Steps = NonNullable<Turn['progress']>;

function tallyOf({ steps, failed }: Steps): string {
  return count(steps, 'step') + (failed > 0 ? `, ${failed} failed` : '');
}

/** A mirror's turn has no `interrupt`: only its own terminal can end it. */
export function renderProgress(
  { doing, steps, forMs }: { doing: string; steps?: Steps; forMs: number },
  interrupt?: { session: SessionId; turn: string },
): Rendered {
  const line = [`⏳ ${doing}`, steps && tallyOf(steps), duration(Math.max(1000, forMs))]
    .filter(Boolean)
    .join(' · ');
  if (!interrupt) return quietLine(line);
  const accessory = commandButton('Interrupt', 'interrupt', interrupt);
  return { text: summary(line), blocks: [{ type: 'section', text: plain(line), accessory }] };
}

/** What is left of the progress line when its turn has ended. */
export function renderTally(progress: Steps, tookMs: number, unfinished: number): Rendered {
  const { steps, failed, latest } = progress;
  const took = duration(Math.max(1000, tookMs));
  const tally = tallyOf(progress) + (unfinished > 0 ? `, ${unfinished} unfinished` : '');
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
