import fc from 'fast-check';
import { Lexer } from 'marked';
import { expect, test } from 'vitest';
import { markdownPages } from '../../../src/slack/render/markdown.js';
import { renderNotice } from '../../../src/slack/render/notice.js';
import { NOTHING_PRINTED, print, renderOutput } from '../../../src/slack/render/output.js';
import { asBareText, textOf } from '../../../src/slack/render/plain-text.js';
import { splitText } from '../../../src/slack/render/text.js';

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
