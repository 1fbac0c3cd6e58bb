import type { MarkedToken, Token, Tokens } from 'marked';
import { markdownBlocks } from '../../../domain/markdown.js';
import {
  addLoads,
  type Block,
  code,
  fitsOneMessage,
  loadOf,
  NO_LOAD,
  PAGE_CHARS,
  splitText,
} from './blocks.js';

/** Slack takes 12,000 characters of Markdown in a message, and 10,000 in a table. */
export const MARKDOWN_CHARS = 9000;

const MOST_HEADINGS = 20;
const TABLE_ROWS = 99;
const TABLE_COLUMNS = 20;
const FENCE = '```';

/** What Slack would turn into a mention, even in a Markdown block. */
const MENTION = /<(?=@|!(?:here|channel|everyone|group|subteam))/gi;
const MENTION_AS_LINK = /(?<=\]\(\s{0,8})[!@]/g;

/**
 * An agent's Markdown as the blocks of one message after another. Each stands alone, and can ping nobody. What is
 * too long or too tangled to lex comes verbatim.
 */
export function markdownPages(markdown: string): Block[][] {
  const text = markdown.replace(/\r\n?/g, '\n');
  const tokens = markdownBlocks(text);
  if (!tokens) return paginate(verbatim(text));
  // Slack makes a block of each heading and rule, and a message holds few blocks.
  const hasMany = tokens.filter(({ type }) => type === 'heading' || type === 'hr').length > MOST_HEADINGS;
  return paginate(tokens.flatMap((token) => (hasMany && asPlainLine(token)) || pieces(token)));
}

function asPlainLine(token: Token): Block[] | undefined {
  if (is(token, 'heading'))
    return prose(token.text && `**${token.text.replaceAll('**', '').replaceAll('\n', ' ')}**`);
  return is(token, 'hr') ? prose('⸻') : undefined;
}

function paginate(blocks: Block[]): Block[][] {
  const pages: Block[][] = [];
  let load = NO_LOAD;
  for (const block of blocks) {
    const page = pages.at(-1);
    const last = page?.at(-1);
    load = addLoads(load, loadOf(block));
    // Text that follows verbatim code is a block of its own.
    if (block.type === 'markdown' && last?.type === 'rich_text') load.blocks += 1;
    if (!page || !fitsOneMessage(load)) {
      pages.push([block]);
      load = loadOf(block);
    } else if (last?.type === 'markdown' && block.type === 'markdown') {
      last.text += `\n\n${block.text}`;
    } else {
      page.push(block);
    }
  }
  return pages;
}

function is<Type extends MarkedToken['type']>(
  token: Token,
  type: Type,
): token is Extract<MarkedToken, { type: Type }> {
  return token.type === type;
}

function pieces(token: Token): Block[] {
  if (is(token, 'code')) return codePieces(token);
  if (is(token, 'table')) return tablePieces(token);
  if (!is(token, 'list') && !is(token, 'blockquote')) return prose(token.raw);
  if (staysWhole(token.raw)) return prose(token.raw);
  if (is(token, 'blockquote')) return token.tokens.flatMap(pieces);
  return token.items.flatMap((item) =>
    staysWhole(item.raw) ? prose(item.raw) : item.tokens.flatMap(pieces),
  );
}

/** A list or quote is taken apart when it is too long, or when defusing it could alter code inside it. */
function staysWhole(raw: string): boolean {
  const text = defuse(raw);
  const fits = text.length <= MARKDOWN_CHARS && fitsOneMessage(loadOf({ type: 'markdown', text }));
  return fits && (text === raw || !/```|~~~/.test(raw));
}

function defuse(text: string): string {
  return text.replace(MENTION, '&lt;').replace(MENTION_AS_LINK, (sign) => (sign === '!' ? '%21' : '%40'));
}

function prose(raw: string): Block[] {
  return splitText(defuse(raw), MARKDOWN_CHARS)
    .filter((text) => text.trim() !== '')
    .map((text) => ({ type: 'markdown', text: text.trimEnd() }));
}

function verbatim(text: string): Block[] {
  return splitText(text, PAGE_CHARS).map(code);
}

/** A fence keeps the highlighting. Code that could close it or ping from inside it goes as rich text. */
function codePieces({ text, lang = '' }: Tokens.Code): Block[] {
  if (text.includes(FENCE) || defuse(text) !== text) return verbatim(text);
  const language = /^[\w+#.-]{1,30}/.exec(lang)?.[0] ?? '';
  return splitText(text, MARKDOWN_CHARS).map((piece) => ({
    type: 'markdown',
    text: `${FENCE}${language}\n${piece.replace(/\n$/, '')}\n${FENCE}`,
  }));
}

/** Each piece repeats the header. */
function tablePieces({ raw, header }: Tokens.Table): Block[] {
  const lines = defuse(raw).trimEnd().split('\n');
  const tooWide = header.length > TABLE_COLUMNS || lines.some((line) => line.length > MARKDOWN_CHARS / 4);
  if (tooWide) return verbatim(raw);

  const top = lines.slice(0, 2).join('\n');
  const tables: Block[] = [];
  let text = top;
  let rows = 0;
  for (const row of lines.slice(2)) {
    if (rows === TABLE_ROWS || text.length + row.length >= MARKDOWN_CHARS) {
      tables.push({ type: 'markdown', text });
      [text, rows] = [top, 0];
    }
    text += `\n${row}`;
    rows += 1;
  }
  return [...tables, { type: 'markdown', text }];
}
