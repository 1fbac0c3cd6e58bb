// marked 18 takes quadratic time, or worse, on many shapes of text. So its work is estimated as it goes, and it is
// stopped at a limit. No clock is read, so a text gets the same treatment on a busy machine.
// `npm run bench -- --only text` shows whether the estimates still fit a new version.
import { Lexer, type Token, Tokenizer, type Tokens, type TokensList } from 'marked';
import { countLines } from './text.js';

export const LONGEST_MARKDOWN = 60_000;

/** Work is counted in steps, of about 10 ns each. Only a browser lexes inline markup. */
const MOST_STEPS = { block: 3_000_000, inline: 6_000_000 };
const BLOCK_STEPS = 800;
const INLINE_TOKEN_STEPS = 200;
const MARK_STEPS = 80;
const LINE_STEPS = 30;
const LIST_LINE_STEPS = 400;
const ITEM_STEPS = 200;
const CELL_STEPS = 300;
const STEPS_TO_SCAN_A_CHARACTER = 3;
const STEPS_TO_COPY_A_CHARACTER = 0.002;

/** marked scans such a run again from each place in it: bullets or blank lines, and in a paragraph spaces. */
const RESCANNED = { block: /(?:[-*][ \t]+){10,}|(?:\n[ \t]*){10,}/g, inline: /[ \t]{200,}/g };
const ITEM_START = /^[ >]*(?:[-+*]|\d{1,9}[.)])(?!\S)/gm;
const EMPHASIS_MARK = /\*+|~+|\b_+|(?<!_)_+\b/g;
const TABLE_START = /^.*\n {0,3}([-:|][-:| ]*)\n/;

class Meter {
  private readonly stepsLeft = { ...MOST_STEPS };

  spend(level: keyof typeof MOST_STEPS, steps: number): void {
    this.stepsLeft[level] -= steps;
    if (this.stepsLeft[level] < 0) throw new RangeError('This Markdown takes too long to lex');
  }
}

class MeteredTokenizer extends Tokenizer {
  constructor(private readonly meter: Meter) {
    super();
  }

  /** Tried first for each block. */
  override space(src: string): Tokens.Space | undefined {
    this.meter.spend('block', BLOCK_STEPS);
    return super.space(src);
  }

  /** This rule and the later ones may read on to the next blank line, however little they then take. */
  override blockquote(src: string): Tokens.Blockquote | undefined {
    const text = untilBlankLine(src);
    // Each time that a quote's mark is left out, the list of its remaining lines is copied.
    const steps = /^ {0,3}>/.test(src) ? stepsToRead(text) + countLines(text) ** 2 : stepsToScan(text);
    this.meter.spend('block', steps);
    return super.blockquote(src);
  }

  /** Each row is filled up to the header's width. */
  override table(src: string): Tokens.Table | undefined {
    const columns = TABLE_START.exec(src)?.[1]?.match(/-+/g)?.length;
    if (columns) this.meter.spend('block', columns * countLines(untilBlankLine(src)) * CELL_STEPS);
    return super.table(src);
  }

  /** Tried first for each inline token. Any of the rules may read to the end of the paragraph. */
  override escape(src: string): Tokens.Escape | undefined {
    this.meter.spend('inline', INLINE_TOKEN_STEPS + src.length);
    return super.escape(src);
  }
}

/** Both methods are called again for what is nested. */
class MeteredLexer extends Lexer {
  constructor(private readonly meter = new Meter()) {
    super({ gfm: true, breaks: true, tokenizer: new MeteredTokenizer(meter) });
  }

  override blockTokens(src: string, tokens?: Token[], lastParagraphClipped?: boolean): Token[];
  override blockTokens(src: string, tokens?: TokensList, lastParagraphClipped?: boolean): TokensList;
  override blockTokens(src: string, tokens?: Token[], lastParagraphClipped?: boolean): Token[] {
    this.meter.spend('block', BLOCK_STEPS + stepsToRead(src));
    return super.blockTokens(src, tokens, lastParagraphClipped);
  }

  override inlineTokens(src: string, tokens?: Token[]): Token[] {
    // For each mark that is never closed, all the later ones are looked at.
    const marks = src.match(EMPHASIS_MARK)?.length ?? 0;
    this.meter.spend('inline', marks ** 2 * MARK_STEPS);
    // Links and code are looked for from each place in a paragraph, before its first token is read.
    this.meter.spend('inline', src.length ** 2 / 20 + stepsToRescan(src, RESCANNED.inline));
    return super.inlineTokens(src, tokens);
  }
}

function untilBlankLine(src: string): string {
  return src.slice(0, src.indexOf('\n\n') + 1 || undefined);
}

function stepsToScan(text: string): number {
  return text.length * STEPS_TO_SCAN_A_CHARACTER + countLines(text) * LINE_STEPS;
}

/** For one pass over `text` as a list or a quote, which is copied anew for each line that is added to it. */
function stepsToRead(text: string): number {
  const items = text.match(ITEM_START)?.length ?? 0;
  const perLine = (items > 0 ? LIST_LINE_STEPS : 0) + text.length * STEPS_TO_COPY_A_CHARACTER;
  const forRuns = stepsToRescan(text, RESCANNED.block);
  return stepsToScan(text) + items * ITEM_STEPS + countLines(text) * perLine + forRuns;
}

function stepsToRescan(text: string, runs: RegExp): number {
  return (text.match(runs) ?? []).reduce(
    (steps, run) => steps + run.length ** 2 * STEPS_TO_SCAN_A_CHARACTER,
    0,
  );
}

function lexed(markdown: string, lex: (lexer: Lexer) => Token[]): Token[] | undefined {
  try {
    return markdown.length > LONGEST_MARKDOWN ? undefined : lex(new MeteredLexer());
  } catch {
    // The meter has run out, or the stack has.
    return undefined;
  }
}

/** The blocks of a text whose lines end in `\n`. Nothing if it is too long or too tangled to lex quickly. */
export function markdownBlocks(markdown: string): Token[] | undefined {
  return lexed(markdown, (lexer) => lexer.blockTokens(markdown));
}

/** The same, with the markup inside the blocks. A line break is kept as one. */
export function markdownTokens(markdown: string): Token[] | undefined {
  return lexed(markdown, (lexer) => lexer.lex(markdown));
}
