import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineTerminal, LONGEST_LINE } from '../../src/host/capture/line-terminal.js';
import { wholePrefixLength } from '../../src/host/capture/spool.js';

const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index}`);
const printed = (lines) => lines.map((line) => `${line}\r\n`).join('');
const resize = (columns, rows) => `\x1b]7777;size;${columns};${rows}\x07`;

/** The lines that come of some writes, with the terminal restored from a snapshot between each two. */
function linesOf(...writes) {
  const lines = [];
  let terminal = new LineTerminal((line) => lines.push(line));
  for (const [index, text] of writes.entries()) {
    const snapshot = JSON.parse(JSON.stringify(terminal.snapshot()));
    if (index > 0) terminal = new LineTerminal((line) => lines.push(line), snapshot);
    terminal.write(text);
  }
  return [...lines, ...terminal.takeAll()];
}

test.each([
  ['identical lines', Array(5000).fill('same')],
  ['blank lines', ['', 'a', ...Array(90).fill(''), 'b', '']],
  ['lines as wide as the screen', Array(50).fill('x'.repeat(120))],
  ['a line longer than the screen', ['a', 'word '.repeat(3000).trim(), 'b']],
  ['wide characters that wrap', numbered(60).map((line) => `${line}${'日本語🎉'.repeat(40)}`)],
])('what goes in comes out: %s', (_name, lines) => {
  expect(linesOf(printed(lines))).toEqual(lines);
});

test.each([
  ['clear', '\x1b[H\x1b[J\x1b[3J'],
  ['an erase of the whole screen', '\x1b[2J\x1b[H'],
  ['a reset', '\x1bc'],
  ['a full-screen program', `\x1b[?1049h${printed(numbered(70))}\x1b[2J\x1b[?1049l`],
  ['a smaller window', resize(5, 10)],
  ['a larger window', resize(200, 60)],
  ['a resize under a full-screen program', `\x1b[?1049hmenu${resize(80, 24)}menu\x1b[?1049l`],
])('%s loses and repeats no line', (_name, sequence) => {
  const lines = numbered(100);
  expect(linesOf(printed(lines) + sequence + printed(lines))).toEqual([...lines, ...lines]);
});

test('a resize keeps an open line, and is obeyed', () => {
  expect(linesOf(`one\r\nGo on? ${resize(4, 10)}yes`)).toEqual(['one', 'Go on? yes']);
  expect(linesOf(`${resize(10, 5)}0123456789abc\rX`)).toEqual(['0123456789Xbc']);
});

test('a resize keeps all of an open line that is longer than the screen', () => {
  const line = 'word😀'.repeat(3000);
  expect(linesOf(`${line}${resize(30, 5)}a`, `${resize(80, 24)}b`)).toEqual([`${line}ab`]);
});

test('a screen is never larger than 500 by 200', () => {
  const terminal = new LineTerminal(() => {});
  terminal.write(resize(999, 999));
  expect(terminal.snapshot().terminal).toMatchObject({ columns: 500, rows: 200 });
});

test('a large window can be cleared, and shown a full-screen program, as soon as it is resized', () => {
  const terminal = new LineTerminal(() => {});
  terminal.write(`${resize(480, 130)}old\r\n\x1b[H\x1b[2J\x1b[?1049h\x1b[H\x1b[2Jmenu`);
  expect(terminal.view()).toEqual({ type: 'screen', text: 'menu' });
  expect(terminal.takeAll()).toEqual([]);
});

test('a slice full of spinner frames leaves only the last', () => {
  const frames = numbered(200)
    .reverse()
    .map((frame) => `\x1b[A\x1b[J${frame}\r\n`);
  expect(linesOf(`$ build\r\n\r\n${frames.join('')}`)).toEqual(['$ build', 'line 0']);
});

test('a count of millions is ignored, and an ordinary one is obeyed', () => {
  for (const final of 'LMSTIZb') expect(linesOf(`one\x1b[2000000${final} two`)).toEqual(['one two']);
  expect(linesOf('-\x1b[79b')).toEqual(['-'.repeat(80)]);
});

test.each([
  ['clear', '\x1b[H\x1b[2J\x1b[3J'],
  ['an erase of the whole screen', '\x1b[2J\x1b[H'],
  ['a reset', '\x1bc'],
  ['the alternate screen', '\x1b[?1049h\x1b[?1049l'],
  ['a resize', resize(90, 30) + resize(100, 20)],
])('%s after every line, more often than can be drawn, loses no line', (_name, sequence) => {
  const lines = numbered(400);
  expect(linesOf(lines.map((line) => `${line}\r\n${sequence}`).join(''))).toEqual(lines);
});

test('a string that xterm takes to have ended is not waited for', () => {
  for (const start of ['\x1bk', '\x1b]0;title\u009c']) {
    const bytes = Buffer.from(start + '\n'.repeat(4000));
    expect(wholePrefixLength(bytes)).toBe(bytes.length);
  }
});

test('progress bars and spinners leave only their last state', () => {
  expect(linesOf('1%\r50%\r100%\r\n')).toEqual(['100%']);
  expect(linesOf('a 1\r\nb 1\r\n\x1b[2A\x1b[Ja 2\r\nb 2\r\n')).toEqual(['a 2', 'b 2']);
});

test('frames drawn over each other are a screen, and the last one stays', () => {
  const terminal = new LineTerminal(() => expect.unreachable());
  terminal.write('\x1b[H\x1b[2Jload 1\r\ntasks');
  expect(terminal.view()).toEqual({ type: 'tail', text: 'load 1\ntasks' });
  terminal.write('\x1b[Hload 2\x1b[K\r\ntasks\x1b[J');
  expect(terminal.view()).toEqual({ type: 'screen', text: 'load 2\ntasks' });
  expect(terminal.takeAll()).toEqual(['load 2', 'tasks']);
});

test('finished lines can be taken early, and are not given again', () => {
  const lines = [];
  const terminal = new LineTerminal((line) => lines.push(line));
  terminal.write('one\r\ntwo\r\n> ');
  expect(terminal.takeFinished()).toEqual(['one', 'two']);
  terminal.write(printed(numbered(50)));
  expect([...lines, ...terminal.takeAll()]).toEqual(['> line 0', ...numbered(50).slice(1)]);
});

test('an endless line is broken, with nothing lost', () => {
  const text = 'x'.repeat(LONGEST_LINE * 2.5);
  const lines = linesOf(text);
  expect(lines).toHaveLength(3);
  expect(lines.join('') === text).toBe(true);
});

test('a restart at any byte gives the same lines', () => {
  const piece = fc.constantFrom(
    ...['word ', 'x'.repeat(19), '日本語', '—…', '🎉', '\r\n', '\r\n', '\r', '\x1b[31m', '\x1b[K', '\x1b[A'],
    ...[
      '\x1b]0;title\x07',
      '\x1b]8;;link\x1b\\',
      '\x1b[H\x1b[J',
      '\x1b[?1049hmenu\x1b[?1049l',
      '\x1b[2;4r',
      '\x1b[r',
    ],
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 80, size: 'max' }), fc.nat(), (pieces, place) => {
      const bytes = Buffer.from(resize(20, 6) + pieces.join(''));
      const cut = wholePrefixLength(bytes.subarray(0, place % (bytes.length + 1)));
      expect(linesOf(bytes.toString('utf8', 0, cut), bytes.toString('utf8', cut))).toEqual(
        linesOf(`${bytes}`),
      );
    }),
    { seed: 1, numRuns: 200 },
  );
});
