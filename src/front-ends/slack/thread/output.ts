import { msUntil } from '../../../domain/async.js';
import type { Draft, Entry, EventOf } from '../../../domain/events.js';
import { LONGEST_MARKDOWN } from '../../../domain/markdown.js';
import { count, countLines, headOf, oneLine, tailOf } from '../../../domain/text.js';
import {
  buttonRow,
  byteSize,
  code,
  commandButton,
  PAGE_CHARS,
  plainAside,
  type Rendered,
  splitText,
  summary,
} from '../render/blocks.js';
import { MARKDOWN_CHARS, markdownPages } from '../render/markdown.js';
import { renderNotice } from '../render/notice.js';
import { textOf } from '../render/plain-text.js';
import { URGENCY } from '../send/outbox.js';
import type { OutputRun, Printed, Thread, TurnView } from './thread.js';

const MOST_PAGES = 3;
const EXCERPT_HEAD_LINES = 15;
const EXCERPT_TAIL_LINES = 30;

/** A command that ends within this time is posted once, complete. */
const GRACE = { graceMs: 400 };
/** Whoever sent a command this recently is still looking at the thread. */
const WATCHED_MS = 3000;

/** A full-screen program that has not redrawn this long after an input has ignored it. */
const REDRAW_MS = 1500;

const LIVE = { open: true, urgency: URGENCY.live };

/** A draft holds whatever has not scrolled off the terminal, so it can be a screenful. */
const UNFINISHED_CHARS = 2 * PAGE_CHARS;

/** About as much of an answer as its messages can hold. */
const INLINE_CHARS = MOST_PAGES * MARKDOWN_CHARS;

/** The buttons under a full-screen program, and the key that each presses. */
const SCREEN_KEYS = {
  Escape: 'Escape',
  Enter: 'Enter',
  Up: 'Up',
  Down: 'Down',
  Left: 'Left',
  Right: 'Right',
  'Ctrl-C': 'C-c',
};

const LAST_WORDS_CHARS = 120;

/** A draft can lag behind its finished message, but not by more messages than this. */
const REMEMBERED_MESSAGES = 50;

export const NOTHING_PRINTED: Printed = { text: '', lines: 0, bytes: 0 };

export const screenKey = (turn: TurnView): string => `screen:${turn.id}:${turn.screens ?? 0}`;

const answerKey = (messageId: string): string => `answer:${messageId}`;

function runOf(thread: Thread): OutputRun {
  thread.state.run ??= {
    key: thread.newKey(),
    printed: NOTHING_PRINTED,
    unfinished: '',
    pages: 0,
    skipped: 0,
    pruned: 0,
  };
  return thread.state.run;
}

interface RunEnd {
  /** How the command ended, where its output does not say. */
  ending?: string;
  /** Someone is waiting for it, so if it is short it goes ahead of other threads' output. */
  isAwaited?: boolean;
}

function showRun(thread: Thread, run: OutputRun, end?: RunEnd): void {
  const { ending, isAwaited } = end ?? {};
  const final = end !== undefined;
  const remarks = [
    ...(run.skipped > 0 ? [`${byteSize(run.skipped)} skipped: it came faster than it could be read`] : []),
    ...(run.pruned > 0 ? [`The oldest ${byteSize(run.pruned)} was dropped to save space`] : []),
    ...(ending ? [ending] : []),
  ];
  const pages = renderOutput({ ...run, final, remarks });
  const urgency = isAwaited && pages.length === 1 ? URGENCY.answer : URGENCY.final;
  run.pages = thread.showPages(run.key, pages, run.pages, final ? { urgency } : { ...LIVE, ...GRACE });
  if (thread.state.turn && pages.length > 0) thread.state.turn.spoke = true;
}

export function onOutput(thread: Thread, { seq }: Entry, event: EventOf<'output' | 'output.skipped'>): void {
  const run = runOf(thread);
  run.fromSeq ??= seq;
  thread.state.lastOutputSeq = seq;
  if (event.kind === 'output') {
    const shown = [0, 1, 2].filter((page) => thread.mayBeShown(`${run.key}:${page}`)).length;
    const { turn } = thread.state;
    const { fresh, awaited } = withoutLines(event.text, turn?.shownAbove);
    if (turn) Object.assign(turn, { shownAbove: awaited, closedScreen: undefined });
    run.printed = print(run.printed, fresh, shown);
    run.unfinished = '';
  } else {
    run.skipped += event.bytes;
  }
  showRun(thread, run);
}

/** Output that the thread has already shown is not worth a word when it goes. */
export function onPruned(thread: Thread, { kinds, throughSeq, bytes }: EventOf<'journal.pruned'>): void {
  const { run, lastOutputSeq } = thread.state;
  if (!kinds.includes('output') || thread.session.endedAt) return;
  if (run?.printed.head && (run.fromSeq ?? Infinity) <= throughSeq) {
    run.pruned += bytes;
    showRun(thread, run);
  } else if (throughSeq > lastOutputSeq && thread.session.inputKind === 'commands') {
    thread.say(renderNotice({ text: `The oldest ${byteSize(bytes)} of output was dropped to save space.` }));
  }
}

export function onTerminalDraft(thread: Thread, turn: TurnView, { type, text }: Draft): void {
  turn.closedScreen = undefined;
  if (type === 'screen') {
    if (text.trim() === '') return;
    const screen = code(headOf(text.trimEnd(), 3 * PAGE_CHARS));
    const keys = Object.entries(SCREEN_KEYS).map(([label, key]) =>
      commandButton(label, 'key', { session: thread.session.id, turn: turn.id, keys: [key] }),
    );
    const hint = plainAside(
      'A full-screen program. A reply is typed into it, and then Enter. !type leaves out the Enter.',
    );
    const blocks = [screen, buttonRow(keys), hint];
    thread.show(screenKey(turn), { text: 'A full-screen program', blocks }, GRACE.graceMs);
    turn.spoke = true;
    return;
  }
  closeScreen(thread, turn);
  const { fresh } = withoutLines(text, turn.shownAbove);
  if (fresh.trim() === '') return;
  const run = runOf(thread);
  run.unfinished = tailOf(fresh, UNFINISHED_CHARS);
  showRun(thread, run);
}

/** The screen stays as it was last seen, without its keys. */
export function closeScreen(thread: Thread, turn: TurnView): void {
  const shown = thread.messageAt(screenKey(turn));
  if (!shown) return;
  thread.finish(screenKey(turn), { ...shown, blocks: shown.blocks.slice(0, 1) });
  turn.screens = (turn.screens ?? 0) + 1;
}

/** Whatever is printed next starts a new message, below what comes in between. */
export function breakOutput(thread: Thread): void {
  const { run, turn } = thread.state;
  if (turn) closeScreen(thread, turn);
  if (!run) return;
  // The draft stays where the user read it, unless part of it was cut. Then it all comes below.
  if (run.printed.head || run.unfinished.length >= UNFINISHED_CHARS - 1) run.unfinished = '';
  if (turn && run.unfinished) turn.shownAbove = [...(turn.shownAbove ?? []), ...run.unfinished.split('\n')];
  closeRun(thread, run);
}

/** Input closes a program's screen, so that its effect shows below it. It may have none, so the screen is kept. */
export function breakAtInput(thread: Thread): void {
  const { turn } = thread.state;
  const message = turn && thread.messageAt(screenKey(turn));
  breakOutput(thread);
  if (turn && message) turn.closedScreen = { message, at: Date.now() };
}

/** Shows a screen again, with its keys, if input has not changed it. Gives the time for that while it is still ahead. */
export function reopenScreen(thread: Thread, turn: TurnView): number | undefined {
  if (!turn.closedScreen) return undefined;
  const { message, at } = turn.closedScreen;
  if (msUntil(at + REDRAW_MS, REDRAW_MS) > 0) return at + REDRAW_MS;
  turn.closedScreen = undefined;
  thread.show(screenKey(turn), message);
  return undefined;
}

/** `text` less those of `lines` that it starts with, and the lines that may still follow it. */
function withoutLines(text: string, lines: string[] = []): { fresh: string; awaited: string[] } {
  let at = 0;
  for (const [index, line] of lines.entries()) {
    if (at >= text.length) return { fresh: '', awaited: lines.slice(index) };
    const end = text.indexOf('\n', at) + 1 || text.length;
    const next = text.slice(at, end).trimEnd();
    // A bare prompt is never shown: its line is, with what was typed at it.
    if (next !== line.trimEnd() && next === lines[index + 1]?.trimEnd()) continue;
    if (next !== line.trimEnd()) break;
    at = end;
  }
  return { fresh: text.slice(at), awaited: [] };
}

/**
 * `ending` says how the command ended, where its output does not. One that was `cutShort` keeps its draft, since
 * the journal may never get those lines.
 */
export function endOutput(thread: Thread, turn: TurnView, cutShort: boolean, ending?: string): void {
  const run = runOf(thread);
  if (!cutShort) run.unfinished = '';
  const silent = run.printed.text.trim() === '' && !run.printed.head;
  const earlier = run.pages === 0 && turn.spoke;
  const plainEnd = earlier ? '✓ Done' : '✓ Done, no output';
  // In a burst of commands, the last one speaks for those that had nothing to say.
  const isLast = thread.state.conversation.lastWaiting === undefined;
  closeRun(thread, run, {
    ending: ending ?? (silent && isLast ? plainEnd : undefined),
    isAwaited: Date.now() - turn.attendedAt < WATCHED_MS,
  });
}

function closeRun(thread: Thread, run: OutputRun, end: RunEnd = {}): void {
  showRun(thread, run, end);
  if (run.printed.head && run.fromSeq !== undefined) {
    const range = { fromSeq: run.fromSeq, toSeq: thread.state.lastOutputSeq, bytes: run.printed.bytes };
    thread.attach('output.txt', 'Output', range);
  }
  thread.state.run = undefined;
}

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

interface OutputView {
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

function pagesOf(markdown: string): Rendered[] {
  return markdownPages(markdown).map((blocks) => ({ text: summary(textOf(blocks)), blocks }));
}

export function onAnswerDraft(
  thread: Thread,
  turn: TurnView,
  { messageId, text }: Extract<Draft, { type: 'message' }>,
): void {
  if (thread.session.streaming !== 'live' || turn.finishedMessages.includes(messageId)) return;
  const pages = pagesOf(headOf(text, INLINE_CHARS)).slice(0, MOST_PAGES);
  if (pages.length === 0) return;
  const before = turn.streaming[messageId] ?? 0;
  turn.streaming[messageId] = thread.showPages(answerKey(messageId), pages, before, LIVE);
  turn.spoke = true;
}

export function onAnswer(thread: Thread, { messageId, markdown }: EventOf<'message'>): void {
  const { turn, cutShort } = thread.state;
  const streamed = turn?.streaming[messageId] ?? cutShort?.[messageId];
  delete cutShort?.[messageId];
  const endsOnly = markdown.length > LONGEST_MARKDOWN;
  const pages = endsOnly ? endsOf(markdown) : pagesOf(markdown);
  const tooLong = endsOnly || pages.length > MOST_PAGES;
  const key = streamed === undefined ? thread.newKey() : answerKey(messageId);
  thread.showPages(key, tooLong ? excerptOf(pages) : pages, streamed ?? 0, { urgency: URGENCY.answer });
  if (tooLong) thread.attach('answer.md', 'Answer', markdown);
  if (!turn) return;
  delete turn.streaming[messageId];
  turn.finishedMessages = [...turn.finishedMessages, messageId].slice(-REMEMBERED_MESSAGES);
  turn.spoke ||= pages.length > 0;
  turn.lastWords = oneLine(textOf(pages[0]?.blocks ?? []), LAST_WORDS_CHARS) || turn.lastWords;
}

/** The end is verbatim: only reading all that comes before it would tell whether it lies inside a fence. */
function endsOf(markdown: string): Rendered[] {
  const tail = tailOf(markdown.trimEnd(), PAGE_CHARS);
  const end = tail.slice(tail.indexOf('\n') + 1);
  return [...pagesOf(headOf(markdown, INLINE_CHARS)), { text: summary(end), blocks: [code(end)] }];
}

/** Its start and its end, so that with the file it is three messages too. */
function excerptOf(pages: Rendered[]): Rendered[] {
  const gap = plainAside('⋯ The middle is left out here. The whole answer is in the file below.');
  return [
    ...pages.slice(0, -1).slice(0, 1),
    ...pages.slice(-1).map(({ text, blocks }) => ({ text, blocks: [gap, ...blocks] })),
  ];
}

/** An answer that was cut short stays as far as it got. A revived agent may report the whole of it in its next turn. */
export function endAnswers(thread: Thread, turn: TurnView): void {
  for (const [messageId, pages] of Object.entries(thread.state.cutShort ?? {})) {
    for (let page = 0; page < pages; page++) thread.seal(`${answerKey(messageId)}:${page}`);
  }
  thread.state.cutShort = turn.streaming;
}
