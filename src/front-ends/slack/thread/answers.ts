import type { Draft, EventOf } from '../../../domain/events.js';
import { LONGEST_MARKDOWN } from '../../../domain/markdown.js';
import { headOf, tailOf } from '../../../domain/text.js';
import { code, PAGE_CHARS, plainAside, type Rendered, summary } from '../render/blocks.js';
import { MARKDOWN_CHARS, markdownPages } from '../render/markdown.js';
import { textOf } from '../render/plain-text.js';
import type { Thread, TurnView } from './thread.js';
import { hideProgressIfUnsent } from './thread.js';

/** A longer answer gets an excerpt and a file. */
const INLINE_CHARS = 3 * MARKDOWN_CHARS;

/** So does one of more messages than this, as hundreds of small tables or headings would be. */
const INLINE_PAGES = 30;

/** A draft can lag behind its finished message, but not by more messages than this. */
const REMEMBERED_MESSAGES = 50;

const keyOf = (messageId: string): string => `answer:${messageId}`;

function pagesOf(markdown: string): Rendered[] {
  return markdownPages(markdown).map((blocks) => ({ text: summary(textOf(blocks)), blocks }));
}

export function onAnswerDraft(
  thread: Thread,
  turn: TurnView,
  { messageId, text }: Extract<Draft, { type: 'message' }>,
): void {
  if (thread.session.streaming !== 'live' || turn.finishedMessages.includes(messageId)) return;
  const pages = pagesOf(headOf(text, INLINE_CHARS)).slice(0, 3);
  if (pages.length === 0) return;
  hideProgressIfUnsent(thread);
  const before = turn.streaming[messageId] ?? 0;
  turn.streaming[messageId] = thread.showPages(keyOf(messageId), pages, before, { graceMs: 0 });
  turn.spoke = true;
}

export function onAnswer(thread: Thread, { messageId, markdown }: EventOf<'message'>): void {
  const { turn } = thread.state;
  const streamed = turn?.streaming[messageId];
  const endsOnly = markdown.length > LONGEST_MARKDOWN;
  const pages = endsOnly ? endsOf(markdown) : pagesOf(markdown);
  const tooLong = endsOnly || pages.length > (markdown.length > INLINE_CHARS ? 3 : INLINE_PAGES);
  if (pages.length > 0) hideProgressIfUnsent(thread);
  const key = streamed === undefined ? thread.newKey() : keyOf(messageId);
  thread.showPages(key, tooLong ? excerptOf(pages) : pages, streamed ?? 0, 'final');
  if (tooLong) thread.attach('answer.md', 'Answer', markdown);
  if (!turn) return;
  delete turn.streaming[messageId];
  turn.finishedMessages = [...turn.finishedMessages, messageId].slice(-REMEMBERED_MESSAGES);
  turn.spoke ||= pages.length > 0;
}

/** The end is verbatim: only reading all that comes before it would tell whether it lies inside a fence. */
function endsOf(markdown: string): Rendered[] {
  const tail = tailOf(markdown.trimEnd(), PAGE_CHARS);
  const end = tail.slice(tail.indexOf('\n') + 1);
  return [...pagesOf(headOf(markdown, INLINE_CHARS)), { text: summary(end), blocks: [code(end)] }];
}

function excerptOf(pages: Rendered[]): Rendered[] {
  const gap = plainAside('⋯ The middle is left out here. The whole answer is in the file below.');
  return [
    ...pages.slice(0, -1).slice(0, 2),
    ...pages.slice(-1).map(({ text, blocks }) => ({ text, blocks: [gap, ...blocks] })),
  ];
}

/** An answer that was cut short stays as far as it got. */
export function endAnswers(thread: Thread, turn: TurnView): void {
  for (const [messageId, pages] of Object.entries(turn.streaming)) {
    for (let page = 0; page < pages; page++) thread.seal(`${keyOf(messageId)}:${page}`);
  }
}
