import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkMessageBlocks } from './block-kit.js';
import { compose } from './composer.js';
import { pingsOf } from './pings.js';
import { textOf } from './reader.js';

const plain = (text) => ({ type: 'plain_text', text });
const section = (text, more) => ({ type: 'section', text: { type: 'mrkdwn', text, ...more } });
const markdown = (text) => ({ type: 'markdown', text });
const button = (more) => ({ type: 'button', text: plain('Go'), ...more });
const actions = (...elements) => ({ type: 'actions', elements });
const table = (rows) => ({ type: 'table', rows: Array(rows).fill([{ type: 'raw_text', text: 'x' }]) });
const x = (length) => 'x'.repeat(length);

test.each([
  ['a && b > c &lt;', 'a &amp;&amp; b &gt; c &amp;lt;'],
  ['cat setup.py src/a.py a.ts', 'cat <http://setup.py|setup.py> src/a.py a.ts'],
  ['curl "https://example.com/?a=1&b=2"', 'curl "<https://example.com/?a=1&amp;b=2>"'],
  ['mail a@example.com', 'mail <mailto:a@example.com|a@example.com>'],
  ['👍🏽 🤔 :tada:', ':+1::skin-tone-4: :thinking_face: :tada:'],
  ['<@UOWNER> @here', '<@UOWNER> <!here>'],
  ['`cat README.md @here`', '`cat <http://README.md|README.md> @here`'],
  [' /bin/ls', '/bin/ls'],
])('typing %s sends %s', (typed, wire) => {
  expect(compose(typed).text).toBe(wire);
});

test('typed markers become styles and code blocks, with unescaped leaves', () => {
  expect(compose('*do* `a<b`\n```\nx && y\n```').blocks[0].elements).toMatchObject([
    { elements: [{ text: 'do', style: { bold: true } }, {}, { text: 'a<b', style: { code: true } }, {}] },
    { type: 'rich_text_preformatted', elements: [{ text: 'x && y' }] },
  ]);
});

test('whatever is typed makes valid blocks', () => {
  const pieces = fc.constantFrom(
    '`',
    '```',
    '*',
    '_',
    '\n',
    ' ',
    'a',
    'a.py',
    '<',
    '&',
    '👍',
    ':x:',
    '@here',
  );
  const valid = (typed) => void checkMessageBlocks(compose(typed.join('')).blocks ?? []);
  fc.assert(fc.property(fc.array(pieces), valid), { seed: 1, numRuns: 500 });
});

test('a reader sees blocks in place of the fallback, with entities decoded once', () => {
  const blocks = [section('<https://example.com|site> &amp;lt;'), table(1), actions(button())];
  expect(textOf({ text: 'fallback', blocks })).toBe('site &lt;\nx');
});

test.each([
  [{ text: '<!channel> <@UOWNER>' }, ['channel', 'UOWNER']],
  [{ text: '&lt;!channel&gt; @here' }, []],
  [{ text: '@here', link_names: true }, ['here']],
  [{ blocks: [section('@here @owner a@channel')] }, ['here', 'UOWNER']],
  [{ blocks: [section('@here', { verbatim: true })] }, []],
  [{ blocks: [markdown('```\n<!here>\n```')] }, ['here']],
  [{ blocks: [{ type: 'header', text: plain('<!here>') }] }, []],
  [{ blocks: compose('@everyone').blocks }, ['everyone']],
])('%j pings %j', (message, pinged) => {
  expect(pingsOf(message, ['UOWNER'])).toEqual(pinged);
});

test.each([
  ['section text', 3000, (n) => [section(x(n))]],
  ['header text', 150, (n) => [{ type: 'header', text: plain(x(n)) }]],
  ['blocks', 50, (n) => Array(n).fill({ type: 'divider' })],
  ['context elements', 10, (n) => [{ type: 'context', elements: Array(n).fill(plain('x')) }]],
  ['buttons', 25, (n) => [actions(...Array.from({ length: n }, () => button()))]],
  ['button text', 75, (n) => [actions(button({ text: plain(x(n)) }))]],
  ['button value', 2000, (n) => [actions(button({ value: x(n) }))]],
  ['markdown in all', 12_000, (n) => [markdown(x(6000)), markdown(x(n - 6000))]],
  ['text in all', 13_200, (n) => [markdown(x(12_000)), section(x(n - 12_000))]],
  ['markdown headings', 50, (n) => [markdown('# x\n'.repeat(n))]],
  ['table rows', 100, (n) => [table(n)]],
  ['tables', 1, (n) => Array(n).fill(table(1))],
])('the limit on %s is %i', (_, limit, blocksOf) => {
  expect(() => checkMessageBlocks(blocksOf(limit))).not.toThrow();
  expect(() => checkMessageBlocks(blocksOf(limit + 1))).toThrow(/blocks/);
});

test.each([
  ['empty text', [section('')]],
  ['an empty section', [{ type: 'section' }]],
  ['an unknown field', [{ type: 'divider', colour: 'red' }]],
  ['an unknown block', [{ type: 'banner' }]],
  ['mrkdwn on a button', [actions(button({ text: { type: 'mrkdwn', text: 'x' } }))]],
  ['a repeated action id', [actions(button({ action_id: 'a' }), button({ action_id: 'a' }))]],
  ['a repeated block id', Array(2).fill({ type: 'divider', block_id: 'a' })],
  ['a select with no options', [actions({ type: 'static_select' })]],
])('%s is refused', (_, blocks) => {
  expect(() => checkMessageBlocks(blocks)).toThrow('invalid_blocks');
});
