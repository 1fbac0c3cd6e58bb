import { count, countLines, headOf, tailOf } from '../../domain/text.js';
import { code, PAGE_CHARS, plainAside, type Rendered, summary } from './blocks.js';
import { byteSize, splitText } from './text.js';

const MOST_PAGES = 3;
const EXCERPT_HEAD_LINES = 15;
const EXCERPT_TAIL_LINES = 30;

/** Terminal output in bounded memory: all of it while it fits three messages, then only its two ends. */
export interface Printed {
  /** All of it, or once `head` is set, its end. */
  text: string;
  /** The pages that an excerpt starts with. */
  head?: string[];
  lines: number;
  bytes: number;
}

export const NOTHING_PRINTED: Printed = { text: '', lines: 0, bytes: 0 };

/** `pagesShown` are in Slack already. All but the last of those stay as they are. */
export function print(printed: Printed, more: string, pagesShown: number): Printed {
  const text = printed.text + more;
  const sizes = { lines: printed.lines + countLines(more), bytes: printed.bytes + Buffer.byteLength(more) };
  if (printed.head) return { ...sizes, head: printed.head, text: lastLines(text) };

  const pages = splitText(headOf(text, MOST_PAGES * PAGE_CHARS + 2), PAGE_CHARS);
  if (pages.length <= MOST_PAGES) return { ...sizes, text };
  const firstLines = (pages[0] ?? '').split(/(?<=\n)/, EXCERPT_HEAD_LINES).join('');
  const head = pagesShown > 0 ? pages.slice(0, Math.max(1, pagesShown - 1)) : [firstLines];
  return { ...sizes, head, text: lastLines(text) };
}

function lastLines(text: string): string {
  const lines = tailOf(text, PAGE_CHARS).split(/(?<=\n)/);
  const whole = text.length > PAGE_CHARS && lines.length > 1 ? lines.slice(1) : lines;
  return whole.slice(-EXCERPT_TAIL_LINES).join('');
}

export interface OutputView {
  printed: Printed;
  /** Lines that are still on the terminal, and may change. */
  unfinished: string;
  final: boolean;
  /** Small print under the last page. */
  remarks: string[];
}

/** One message for each page. None if there is nothing to show. */
export function renderOutput({ printed, unfinished, final, remarks }: OutputView): Rendered[] {
  const pages = printed.head ? [...printed.head, printed.text] : splitText(printed.text, PAGE_CHARS);
  // Unfinished lines ride on the last page, so that they can never add a page that later has to go.
  const last = (pages.pop() ?? '') + unfinished;
  const blank = pages.length === 0 && last.trim() === '';
  const blocks = [
    ...(printed.head ? [plainAside(gapRemark(printed, final))] : []),
    ...(blank ? [] : [code(last)]),
    ...(remarks.length > 0 ? [plainAside(remarks.join(' · '))] : []),
  ];
  if (blocks.length === 0) return [];
  return [
    ...pages.map((page) => ({ text: summary(page), blocks: [code(page)] })),
    { text: summary(blank ? remarks.join(' · ') : last), blocks },
  ];
}

function gapRemark({ lines, bytes }: Printed, final: boolean): string {
  const size = `${count(lines, 'line')}, ${byteSize(bytes)}`;
  return final
    ? `⋯ The middle is left out here. The output (${size}) is in the file below.`
    : `⋯ ${size} so far; these are the latest. The output follows as a file when the command ends.`;
}
