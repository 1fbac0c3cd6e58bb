import fc from 'fast-check';
import { Lexer } from 'marked';
import { expect, test } from 'vitest';
import { splitText } from '../../../src/front-ends/slack/render/blocks.js';
import { markdownPages } from '../../../src/front-ends/slack/render/markdown.js';
import { renderNotice } from '../../../src/front-ends/slack/render/notice.js';
import { asBareText, textOf } from '../../../src/front-ends/slack/render/plain-text.js';
import { NOTHING_PRINTED, print, renderOutput } from '../../../src/front-ends/slack/thread/output.js';
import { FRAGMENTS, hostileText, repeated } from '../../support/hostile-text.js';
import { checkMessageBlocks } from '../../support/slack/block-kit.js';
import { pingsOf } from '../../support/slack/pings.js';

const check = (property) => fc.assert(property, { seed: 7, numRuns: 150 });
const AWKWARD = [
  '<!channel>',
  '<@U123>',
  '<!subteam^S1>',
  '```',
  '~~~',
  '`',
  '\n',
  '\n\n',
  '> ',
  '- ',
  '| a |\n|---|\n',
];
const awkward = fc
  .array(
    fc.constantFrom(...AWKWARD, '    ', '&lt;', '<', '!here>', '😀', '漢', '**kw', '# n', 'x'.repeat(900)),
    { maxLength: 60, size: 'max' },
  )
  .map((pieces) => pieces.join(''));
const PING = /<(@|!(channel|here|everyone|subteam))/;

test('split text joins to the original, in whole characters', () => {
  check(
    fc.property(awkward, fc.integer({ min: 2, max: 500 }), (text, length) => {
      const pieces = splitText(text, length);
      expect(pieces.join('')).toBe(text);
      expect(pieces.every((piece) => piece.length <= length && piece.isWellFormed())).toBe(true);
    }),
  );
});

test('terminal output is verbatim in rich text, and inert wherever Slack parses text', () => {
  check(
    fc.property(awkward, (text) => {
      const printed = print(NOTHING_PRINTED, `a${text}z\n`, 0);
      const pages = renderOutput({ printed, unfinished: '', final: true, remarks: [] });
      for (const page of [...pages, ...pages.map(asBareText), renderNotice({ text })])
        expect(page.text).not.toContain('<');
      if (printed.head) return;
      const blocks = pages.flatMap((page) => page.blocks);
      expect(blocks.every((block) => block.elements[0].type === 'rich_text_preformatted')).toBe(true);
      expect(textOf(blocks).replaceAll('\n', '')).toBe(`a${text}z`.replaceAll('\n', ''));
    }),
  );
});

test('no Markdown block holds a mention or passes the size limit', () => {
  check(
    fc.property(awkward, (text) => {
      for (const page of markdownPages(text.repeat(3))) {
        const markdown = page.flatMap((block) => (block.type === 'markdown' ? block.text : [])).join('');
        expect(markdown).not.toMatch(PING);
        expect(markdown.length).toBeLessThanOrEqual(12_000);
      }
    }),
  );
});

test('fenced code is intact whatever it holds', () => {
  check(
    fc.property(awkward, (text) => {
      const fence = '`'.repeat(200);
      const pieces = markdownPages(`${fence}py\na${text}z\n${fence}`)
        .flat()
        .map((block) =>
          block.type === 'markdown'
            ? Lexer.lex(block.text)
                .map((token) => token.text)
                .join('')
            : textOf([block]),
        );
      expect(pieces.join('').replaceAll('\n', '')).toBe(`a${text}z`.replaceAll('\n', ''));
    }),
  );
});

test('each part of a long table has its header', () => {
  const rows = Array.from({ length: 250 }, (_, index) => `| ${index} | x |`);
  const tables = markdownPages(`| n | v |\n|---|---|\n${rows.join('\n')}`).map(
    ([block]) => Lexer.lex(block.text)[0],
  );
  expect(tables.map(({ header }) => header[0].text)).toEqual(['n', 'n', 'n']);
  expect(tables.flatMap((table) => table.rows)).toHaveLength(250);
});

test('a list keeps its shape, and an unfinished fence is closed', () => {
  const list = '1. one\n   - inner\n2. two';
  expect(markdownPages(`${list}\r\n\r\n\`\`\`js\r\nlet a`)).toEqual([
    [{ type: 'markdown', text: `${list}\n\n\`\`\`js\nlet a\n\`\`\`` }],
  ]);
});

test('a notice that is cut says so', () => {
  expect(textOf(renderNotice({ text: 'Look:', block: 'x'.repeat(8000) }).blocks)).toContain(
    '1,000 more characters',
  );
});

/** Short enough for the stand-in, which lexes with no limit. */
const hostileMarkdown = fc.constantFrom(300, 1500).chain((length) => hostileText(FRAGMENTS.markdown, length));

test('hostile Markdown pings nobody, and Slack takes each of its pages', () => {
  check(
    fc.property(hostileMarkdown, (text) => {
      for (const blocks of markdownPages(text)) {
        expect(pingsOf({ blocks }, [])).toEqual([]);
        checkMessageBlocks(blocks);
      }
    }),
  );
});

test('no word of hostile Markdown is lost', () => {
  // A fence's first line is not shown, and a table's header may be shown again.
  const fragments = FRAGMENTS.markdown.filter((fragment) => !/[`~]/.test(fragment));
  const texts = fc.constantFrom(1500, 12_000).chain((length) => hostileText(fragments, length));
  check(
    fc.property(texts, (text) => {
      let serial = 0;
      const numbered = text.replace(/\ba\b/g, () => `w${serial++}w`);
      const shown = markdownPages(numbered)
        .flat()
        .map((block) => textOf([block]));
      expect(new Set(shown.join('').match(/w\d+w/g)).size).toBe(serial);
    }),
  );
});

test.each([
  ['a quote that keeps being left', repeated('> a\nb\n', 27_000)],
  ['bullets inside bullets', `${'- '.repeat(1000)}a\nb`],
  ['an endless item', `- a\n${repeated('b\n', 27_000)}`],
  ['a wide table of empty rows', `${'|a'.repeat(1000)}\n${'|-'.repeat(1000)}\n${'a\n'.repeat(1000)}`],
])('%s is not lexed, and comes verbatim', (_name, text) => {
  const blocks = markdownPages(text).flat();
  expect(new Set(blocks.map(({ type }) => type))).toEqual(new Set(['rich_text']));
  expect(textOf(blocks)).toBe(text.trimEnd());
});

test.each([
  ['a list of 1,000 items', '- an item of a long list\n'.repeat(1000)],
  ['a table of 1,500 rows', `| a | b | c |\n|-|-|-|\n${'| 1 | 2 | 3 |\n'.repeat(1500)}`],
  ['2,000 lines of code', `- See:\n\n\`\`\`\n${'    let a = 1;\n'.repeat(2000)}\`\`\``],
  [
    '100 sections',
    '## Part\n\nSome *words* on it.\n\n1. One\n   - inner\n2. Two\n\n> A quote\n\n'.repeat(100),
  ],
])('%s is still Markdown', (_name, text) => {
  expect(
    markdownPages(text)
      .flat()
      .filter(({ type }) => type !== 'markdown'),
  ).toEqual([]);
});
