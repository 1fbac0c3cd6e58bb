import type { Draft, Entry, EventOf } from '../../domain/events.js';
import { code, PAGE_CHARS, plainAside } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { NOTHING_PRINTED, print, renderOutput } from '../render/output.js';
import { byteSize, headOf, tailOf } from '../render/text.js';
import type { OutputRun, Thread, Turn } from './thread.js';

/** A command that ends within this time is posted once, complete. */
const GRACE = { graceMs: 400 };

export const screenKey = (turn: Turn): string => `screen:${turn.id}`;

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

function showRun(thread: Thread, run: OutputRun, final = false, ending?: string): void {
  const remarks = [
    ...(run.skipped > 0 ? [`${byteSize(run.skipped)} skipped: it came faster than it could be read`] : []),
    ...(run.pruned > 0 ? [`The oldest ${byteSize(run.pruned)} was dropped to save space`] : []),
    ...(ending ? [ending] : []),
  ];
  const pages = renderOutput({ ...run, final, remarks });
  run.pages = thread.showPages(run.key, pages, run.pages, final ? 'final' : GRACE);
  if (thread.state.turn && pages.length > 0) thread.state.turn.spoke = true;
}

export function onOutput(thread: Thread, { seq }: Entry, event: EventOf<'output' | 'output.skipped'>): void {
  const run = runOf(thread);
  run.fromSeq ??= seq;
  thread.state.lastOutputSeq = seq;
  if (event.kind === 'output') {
    const shown = [0, 1, 2].filter((page) => thread.mayBeShown(`${run.key}:${page}`)).length;
    run.printed = print(run.printed, event.text, shown);
    run.unfinished = '';
    if (thread.state.turn) thread.state.turn.answeredLine = undefined;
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
  } else if (throughSeq > lastOutputSeq && thread.session.reads === 'commands') {
    thread.say(renderNotice({ text: `The oldest ${byteSize(bytes)} of output was dropped to save space.` }));
  }
}

export function onTerminalDraft(thread: Thread, turn: Turn, { type, text }: Draft): void {
  if (type === 'screen') {
    if (text.trim() === '') return;
    const screen = code(headOf(text.trimEnd(), 3 * PAGE_CHARS));
    const hint = plainAside('A full-screen program. !key presses keys, such as !key q.');
    thread.show(screenKey(turn), { text: 'A full-screen program', blocks: [screen, hint] }, GRACE.graceMs);
    return;
  }
  const line = tailOf(text, PAGE_CHARS);
  if (line.trim() === '' || line === turn.answeredLine) return;
  const run = runOf(thread);
  run.unfinished = line;
  showRun(thread, run);
}

/** Whatever is printed next starts a new message, below what comes in between. */
export function breakOutput(thread: Thread): void {
  const { run, turn } = thread.state;
  if (turn && run?.unfinished) turn.answeredLine = run.unfinished;
  if (run) closeRun(thread, run);
}

/** `ending` says how the command ended, where its output does not. */
export function endOutput(thread: Thread, turn: Turn, ending?: string): void {
  const run = runOf(thread);
  run.unfinished = '';
  const silent = run.printed.text.trim() === '' && !run.printed.head;
  const earlier = run.pages === 0 && turn.spoke;
  const plainEnd = earlier || thread.mayBeShown(screenKey(turn)) ? '✓ Done' : '✓ Done, no output';
  closeRun(thread, run, ending ?? (silent ? plainEnd : undefined));
}

function closeRun(thread: Thread, run: OutputRun, ending?: string): void {
  showRun(thread, run, true, ending);
  if (run.printed.head && run.fromSeq !== undefined) {
    const range = { fromSeq: run.fromSeq, toSeq: thread.state.lastOutputSeq, bytes: run.printed.bytes };
    thread.attach('output.txt', 'Output', range);
  }
  thread.state.run = undefined;
}
