import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fromRichText, typedText } from '../../../src/front-ends/slack/receive/typed-text.js';
import { compose, escapeText } from '../../support/slack/composer.js';

const SEEDED = { seed: 7, numRuns: 500 };
const asProse = (message) => typedText(message, { inputKind: 'prose', botUserId: 'UBOT' });
const asCommand = (message) => typedText(message, { inputKind: 'commands', botUserId: 'UBOT' });
const rich = (...elements) => ({ text: 'fallback', blocks: [{ type: 'rich_text', elements }] });
const section = (...elements) => ({ type: 'rich_text_section', elements });
const leaf = (text, style?) => ({ type: 'text', text, style });

describe('from text alone', () => {
  it.each([
    ['a &amp;&amp; b &gt; c &amp;lt;', 'a && b > c &lt;'],
    ['cat <http://setup.py|setup.py>', 'cat setup.py'],
    ['curl <https://example.com/?a=1&amp;b=2>', 'curl https://example.com/?a=1&b=2'],
    ['<https://example.com/a/long/path|example.com/a/lo…>', 'https://example.com/a/long/path'],
    ['read <https://example.com/x|the docs>', 'read the docs (https://example.com/x)'],
    ['git clone <mailto:git@example.com|git@example.com>:a/b', 'git clone git@example.com:a/b'],
    ['echo <tel:5550100|555-0100>', 'echo 555-0100'],
    ['ask <@U1> in <#C1|api>, <!here> <!subteam^S1|@ops>', 'ask @U1 in #api, @here @ops'],
    ['&lt;@U1&gt; &lt;http://a|b&gt;', '<@U1> <http://a|b>'],
    ['done:tada: :+1::skin-tone-4: :v::skin-tone-2: :thinking_face:', 'done🎉 👍🏽 ✌🏻 🤔'],
    [
      'a:b:c sed s:a:b: 12:100:3 :our_own: :constructor:',
      'a:b:c sed s:a:b: 12:100:3 :our_own: :constructor:',
    ],
    ['ls\u00a0-l', 'ls -l'],
    ['<@UBOT> !status', '!status'],
    ['<@UBOT|hero>: ls', 'ls'],
    ['<@UBOTHER> ls <@UBOT>', '@UBOTHER ls @UBOT'],
  ])('reads %s', (text, typed) => {
    expect(asCommand({ text })).toBe(typed);
  });

  it('undoes any escaping exactly once', () => {
    const piece = fc.constantFrom(
      '&',
      '<',
      '>',
      'amp;',
      'lt;',
      'gt;',
      '@U1',
      'http://a',
      '|',
      ' ',
      '\n',
      '$&',
    );
    const property = fc.property(fc.array(piece), (pieces) => {
      expect(asProse({ text: escapeText(pieces.join('')) })).toBe(pieces.join(''));
    });
    fc.assert(property, SEEDED);
  });
});

describe('from blocks', () => {
  it('gives back whatever was typed into the composer', () => {
    const word = fc.constantFrom(
      ...['ls', '&&', '>', '<a>', '&lt;', '|', 'setup.py', 'README.md', 'https://example.com/?a=1&b=2'],
      ...['me@example.com', '*bold*', '_it_', '~no~', '`a :smile: b.sh`', '*.py', '__init__', 'a:b:c'],
      ...['😄', '👍🏽', '@here', '日本語', '"$HOME"', '\\n', '*see', 'setup.py*'],
    );
    const line = fc.array(word, { minLength: 1 }).map((words) => words.join(' '));
    const property = fc.property(fc.array(line, { minLength: 1, maxLength: 3 }), (lines) => {
      expect(asProse(compose(lines.join('\n')))).toBe(lines.join('\n'));
    });
    fc.assert(property, SEEDED);
  });

  it('puts back the markers that became styles', () => {
    expect(asCommand(rich(section(leaf('ls '), leaf('.py ', { bold: true }), leaf('.js'))))).toBe(
      'ls *.py *.js',
    );
    expect(asCommand(rich(section(leaf('_'), leaf('init', { italic: true }), leaf('_'))))).toBe('__init__');
    const nested = section(leaf('a ', { bold: true }), leaf('b', { bold: true, code: true }));
    expect(asProse(rich(nested))).toBe('*a `b`*');
  });

  it('writes lists and quotes as they are typed', () => {
    const list = (style, indent, ...items) => ({
      type: 'rich_text_list',
      style,
      indent,
      elements: items.map((item) => section(leaf(item))),
    });
    const quote = { type: 'rich_text_quote', elements: [leaf('x\ny')] };
    const message = rich(section(leaf('Do:\n')), list('ordered', 0, 'a', 'b'), list('bullet', 1, 'c'), quote);
    expect(asProse(message)).toBe('Do:\n1. a\n2. b\n    - c\n> x\n> y');
  });

  it('drops a leading mention of the bot, and names channels', () => {
    expect(asProse(compose('<@UBOT> look in <#C1|api>'))).toBe('look in #api');
  });

  it('falls back to the text when an element is unknown', () => {
    expect(asProse(rich(section(leaf('a'), { type: 'canvas', file_id: 'F1' })))).toBe('fallback');
  });
});

describe('code', () => {
  it.each([
    ['`ls -l`', 'ls -l'],
    ['```ls -l```', 'ls -l'],
    ['```\nls\npwd\n```', 'ls\npwd'],
    ['```ls\npwd```', 'ls\npwd'],
    ['```bash\ncat setup.py\n```', 'cat setup.py'],
    ['```bash```', 'bash'],
    ['```echo `date` x```', 'echo `date` x'],
    ['<@UBOT> ```ls```', 'ls'],
    ['echo `date`', 'echo `date`'],
    ['`a` `b`', '`a` `b`'],
  ])('a shell reads %j as %j', (typed, command) => {
    expect(asCommand(compose(typed))).toBe(command);
    expect(asCommand({ text: compose(typed).text })).toBe(command);
  });

  it('keeps an emoji name that was typed in code', () => {
    expect(asCommand(compose('```echo :smile:```'))).toBe('echo :smile:');
  });

  it('does not take two blocks for one', () => {
    expect(asCommand(compose('```a``` or ```b```'))).toMatch(/^```\na\n```/);
    expect(asCommand({ text: '```a``` or ```b```' })).toBe('```a``` or ```b```');
  });

  it('keeps fences for an agent', () => {
    expect(asProse(compose('Fix:\n```\nx = 1\n```\nplease'))).toBe('Fix:\n```\nx = 1\n```\nplease');
    expect(asProse(compose('`x`'))).toBe('`x`');
  });
});

it('a message of thousands of styled words is read from its text', () => {
  const word = [
    { type: 'text', text: 'a', style: { bold: true } },
    { type: 'text', text: ' ' },
  ];
  const elements = [{ type: 'rich_text_section', elements: Array(5000).fill(word).flat() }];
  const text = '*a* '.repeat(5000);
  const blocks = [{ type: 'rich_text', elements }];
  expect(fromRichText(blocks, new Map())).toBeUndefined();
  expect(typedText({ text, blocks }, { inputKind: 'prose' })).toBe(text);
});
