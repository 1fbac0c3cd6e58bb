import unicode11 from '@xterm/addon-unicode11';
import xterm, { type IBuffer, type Terminal } from '@xterm/headless';
import { z } from 'zod';

/** A screen without its colours. addon-serialize keeps those, but not which rows continue a line. */
export const screenSchema = z.object({
  rows: z.array(z.object({ text: z.string(), wrapped: z.boolean() })),
  x: z.number(),
  y: z.number(),
});

export type Screen = z.output<typeof screenSchema>;
export type Row = Screen['rows'][number];

export function createXterm(columns: number, rows: number): Terminal {
  // The one row of scrollback is where a row can be read just after it has left the screen.
  const terminal = new xterm.Terminal({
    cols: columns,
    rows,
    scrollback: 1,
    allowProposedApi: true,
    logLevel: 'off',
  });
  terminal.loadAddon(new unicode11.Unicode11Addon());
  terminal.unicode.activeVersion = '11';
  return terminal;
}

/** xterm 6 parses on a timer, except for the first write after user input, which it parses before returning. */
export function writeNow(terminal: Terminal, text: string): void {
  if (text === '') return;
  terminal.input('', true);
  terminal.write(text);
}

/** Row -1 is the one that scrolled off last. */
export function rowAt(buffer: IBuffer, y: number): Row {
  const line = buffer.getLine(buffer.baseY + y);
  return { text: line?.translateToString(true) ?? '', wrapped: line?.isWrapped ?? false };
}

export function readScreen(buffer: IBuffer): Screen {
  const rows = Array.from({ length: buffer.length - buffer.baseY }, (_, y) => rowAt(buffer, y));
  const used = rows.findLastIndex((row) => row.text !== '' || row.wrapped) + 1;
  return { rows: rows.slice(0, used), x: buffer.cursorX, y: buffer.cursorY };
}

export function moveTo(x: number, y: number): string {
  return `\x1b[${y + 1};${x + 1}H`;
}

/** The sequences that draw a screen's rows on a blank terminal. */
export function paintRows({ rows }: Screen, columns: number): string {
  // Only running over the edge marks a row as wrapped. Erasing characters keeps the mark.
  const erase = (y: number) => `${moveTo(0, y)}\x1b[${columns}X`;
  const wraps = rows.map(({ wrapped }, y) =>
    wrapped && y > 0 ? `${moveTo(columns - 1, y - 1)}..${erase(y - 1)}${erase(y)}` : '',
  );
  return [...wraps, ...rows.map(({ text }, y) => moveTo(0, y) + text)].join('');
}

export function paintCursor({ rows, x, y }: Screen, columns: number): string {
  // Only filling a row leaves the cursor past its edge, about to wrap.
  return x < columns ? moveTo(x, y) : moveTo(0, y) + (rows[y]?.text ?? '');
}
