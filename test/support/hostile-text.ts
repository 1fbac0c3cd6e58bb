// Text made to be slow or awkward to handle, for the property tests and the benchmark's fuzzer.
import fc from 'fast-check';
import { DUMMY_TOKENS, noise } from './dummy-secrets.js';

/** An exact value for a redactor to know. */
export const OWN_SECRET = `own.${noise(40, 'own')}`;

const COMMON = ['a', 'word ', ' ', '\t', '\n', '\n\n', '\r\n', '1', '.', '-', '_', '\\', 'é', '漢', '😀'];
const BEGIN_KEY = '-----BEGIN PRIVATE KEY-----';
const END_KEY = '-----END PRIVATE KEY-----';

/** What each kind of text gives a meaning to. */
export const FRAGMENTS = {
  markdown: [
    ...COMMON,
    ...['> a\nb\n', '> ', '>', '> > a\n> b\n', '> - a\nb\n', '> # a\nb\n', '- ', '- a\n', '1. a\n', '- [ ] '],
    ...[
      '  ',
      '    ',
      '  a\n',
      'a\n',
      '# a\n',
      '#',
      '=',
      'a\n=\n',
      '---\n',
      '___\n',
      '* ',
      '*',
      '**a',
      '_a',
      '~',
    ],
    ...['```', '```a\n', '```\n', '~~~\n', '`', '|', '|a', '|-', '|\n', '|a|\n|-|\n', '|a|b|\n|-|\n', ':'],
    ...[
      '[',
      ']',
      '[a]: ',
      '[a]: b\n',
      '[a](',
      '![',
      '(',
      ')',
      '"',
      '<',
      '<a ',
      '<a>',
      '<div>\n',
      '<!--',
      ' b=c',
    ],
    ...['<@U123>', '<!channel>', '](!', '&', '&lt;', '@', 'http://a', '\u2028'],
  ],
  secrets: [
    ...COMMON,
    ...['sk-', 'sk-ant-', 'sk-proj-', 'glpat-', 'github_pat_', 'pypi-AgE', 'ghp_', 'xoxb-1', 'AKIA', 'AIza'],
    ...['AIza-', `sk-ant-glpat-sk-proj-github_pat_pypi-AgE${'a'.repeat(20)} `],
    ...[
      'eyJ',
      '.eyJ',
      'SG.',
      '://',
      ':',
      '@',
      'Authorization: Bearer ',
      'aws_secret_access_key=',
      '│',
      ' │\n│ ',
    ],
    ...[BEGIN_KEY, END_KEY, `${END_KEY}\n`, 'PRIVATE KEY', `${noise(64)}\n`, noise(16), '\\n', '\n+', '1\t'],
    ...[`${BEGIN_KEY}\n${noise(16)}${'\t1'.repeat(90)}!`, 'Version: ', OWN_SECRET, OWN_SECRET.slice(0, -1)],
    ...[`${DUMMY_TOKENS.github}\n`, `${DUMMY_TOKENS.aws} `, '\0'],
  ],
  shell: [
    ...COMMON,
    ...[
      'rm ',
      'rm\n',
      'rm -rf ',
      '-r',
      '/',
      '/a ',
      '../',
      '~',
      '*',
      ';',
      '|',
      '>',
      '(',
      ')',
      '{',
      '}',
      '`',
      '#',
    ],
    ...[
      '"',
      "'",
      '\\"',
      "\\'",
      '$',
      "$'",
      "$\\'",
      '${',
      '$a',
      'sudo ',
      'eval ',
      'sh -c ',
      'a=',
      ':',
      ':(',
      '\\\n',
    ],
    ...['“', '’', '—', '…', '--all ', '--model=', '!', 'in ', ','],
  ],
  slack: [
    ...COMMON,
    ...[
      '<',
      '>',
      '<@',
      '<@U1|',
      '<@U1>',
      '<#C1|a>',
      '<a:',
      '<http://a|a>',
      '<!',
      '|',
      '&amp;',
      '&',
      '…',
      '/',
    ],
    ...[':', ':a:', ':smile:', ':smile::skin-tone-2:', '`', '```', '*', '@here', '@', 'in ', ',', '\u00a0'],
  ],
  output: [
    ...COMMON,
    ...['\x01', '\x1b', '\u202e', '\u{e0041}', '─', '<', '&', '`', '`a`', '1. ', 'y/n', '"'],
    ...['socket ', '.sock ', 'permission denied ', 'could not write config file ', '/home/user/.ssh'],
  ],
  terminal: [
    ...COMMON,
    ...['\r', '\b', '\u0301', 'x'.repeat(500), '\x1b', '\x1b[', '\x1b]', '\x1bP', ';', '\x07'],
    ...[
      '\x1bc',
      '\x1b#8',
      '\x1bM',
      '\x1b[H',
      '\x1b[J',
      '\x1b[1J',
      '\x1b[2J',
      '\x1b[?2J',
      '\x1b[999;999H',
      '\x1b[4h',
    ],
    ...[...'@ILMPSTXZb'].flatMap((final) => [`\x1b[999${final}`, `\x1b[999999999${final}`]),
    ...['a\x1b[9999b', '\x1b[9 @', '\x1b[9 A', "\x1b[9'}", "\x1b[9'~", '\x1b[2;9r', '\x1b[!p', '\x1b[?3h'],
    ...['\x1b[?1049h', '\x1b[?1049l', '\x1b[?1049h\x1b[?1049l', '\x1b[?47h\x1b[?47l', '\x1b]8;;a\x07'],
    ...['999;999', '998;998', '1;1', '2;999', '120;40'].map((size) => `\x1b]7777;size;${size}\x07`),
  ],
};

export function repeated(unit: string, length: number): string {
  return unit.repeat(Math.ceil(length / unit.length)).slice(0, length);
}

/**
 * Texts of about `length` characters: a few runs of fragments, repeated between an opening and an ending; a few
 * long runs; lines that grow; or a mix with no pattern.
 */
export function hostileText(fragments: string[], length: number): fc.Arbitrary<string> {
  const some = (minLength, maxLength) =>
    fc.array(fc.constantFrom(...fragments), { minLength, maxLength, size: 'max' }).map((all) => all.join(''));
  const run = fc
    .tuple(some(1, 2), fc.constantFrom(1, 1, 1, 3, 20, 150, 1000))
    .map(([unit, times]) => unit.repeat(times));
  const runs = fc.array(run, { minLength: 1, maxLength: 4 }).map((all) => all.join(''));
  const longRuns = fc
    .array(fc.tuple(some(1, 2), some(0, 2)), { minLength: 2, maxLength: 3 })
    .map((all) => all.map(([unit, gap]) => repeated(unit, length / all.length) + gap).join(''));
  const growing = fc.tuple(some(1, 1), some(1, 2)).map(([indent, rest]) => {
    let text = '';
    for (let depth = 0; text.length < length; depth++) text += `${indent.repeat(depth)}${rest}\n`;
    return text;
  });
  return fc
    .tuple(some(0, 3), fc.oneof(some(1, 4), runs, longRuns, growing, some(200, 400)), some(0, 2))
    .map(([opening, unit, ending]) => {
      const room = Math.max(0, length - opening.length - ending.length);
      return (opening + repeated(unit, room) + ending).toWellFormed();
    });
}
