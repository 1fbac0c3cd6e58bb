/** What the files in `init/` print, as `ESC ] 133 ; letter ; nonce ; detail BEL`. */
export type Mark =
  /** A and B: before and after the prompt is drawn, or drawn again. */
  | { type: 'drawing'; exitCode: number }
  | { type: 'prompt' }
  /** M: the shell asks for the rest of a typed command. */
  | { type: 'more' }
  /** C: a typed command starts. */
  | { type: 'typed'; command: string }
  /** E and R: before a reply is shown in the pane, and as it starts. */
  | { type: 'entered'; inputId: number }
  | { type: 'reply'; inputId: number }
  /** D: the shell is back, whether or not it ran anything. */
  | { type: 'finished'; exitCode: number };

/** Pressed before the run line. The shell binds it to set a half-typed line aside. */
export const SET_ASIDE_KEY = 'C-^';

/**
 * What is typed to run a reply. The reply itself waits in a file, where no line editor can complete its tabs,
 * split it into several commands or wait for a closing quote.
 */
export function runLine(inputId: number): string {
  return ` __hero ${inputId} && :; eval "$__hero_run"`;
}

export const RUN_LINE = / ?__hero \d+ && :; eval "\$__hero_run"/;

/** The echo of the key with which bash has a half-typed line put back. */
export const PUT_BACK_ECHO = '^[[0n';

/** Splits text at the marks that carry `nonce`. Any others stay in the text, and a terminal ignores them. */
export function* splitAtMarks(text: string, nonce: string): Iterable<string | Mark> {
  let from = 0;
  for (const match of text.matchAll(new RegExp(`\x1b\\]133;(\\w);${nonce};([^\x07\x1b]*)\x07`, 'g'))) {
    const mark = parseMark(match[1] ?? '', match[2] ?? '');
    if (!mark) continue;
    yield text.slice(from, match.index);
    yield mark;
    from = match.index + match[0].length;
  }
  yield text.slice(from);
}

function parseMark(letter: string, detail: string): Mark | undefined {
  if (letter === 'B') return { type: 'prompt' };
  if (letter === 'M') return { type: 'more' };
  if (letter === 'C') return { type: 'typed', command: detail.replace(/%0A|%25/g, decodeURIComponent) };
  if (!/^\d+$/.test(detail)) return undefined;

  const number = Number(detail);
  if (letter === 'A') return { type: 'drawing', exitCode: number };
  if (letter === 'D') return { type: 'finished', exitCode: number };
  if (letter === 'E') return { type: 'entered', inputId: number };
  if (letter === 'R') return { type: 'reply', inputId: number };
  return undefined;
}
