import type { IBuffer, Terminal } from '@xterm/headless';
import { z } from 'zod';
import { lazyPackage } from '../../config/lazy-package.js';

const headless = lazyPackage<typeof import('@xterm/headless')>('@xterm/headless');
const unicode11 = lazyPackage<typeof import('@xterm/addon-unicode11')>('@xterm/addon-unicode11');

/** A screen without its colours. addon-serialize keeps those, but not which rows continue a line. */
const screenSchema = z.object({
  rows: z.array(z.object({ text: z.string(), wrapped: z.boolean() })),
  x: z.number(),
  y: z.number(),
});

type Screen = z.output<typeof screenSchema>;
type Row = Screen['rows'][number];

const regionSchema = z.object({ top: z.number(), bottom: z.number() });
const placeSchema = z.object({ x: z.number(), y: z.number() });

export const terminalStateSchema = z.object({
  columns: z.number(),
  rows: z.number(),
  normal: screenSchema,
  alternate: screenSchema.optional(),
  /** Scroll regions, in rows counted from 1. */
  regions: z.object({ normal: regionSchema.optional(), alternate: regionSchema.optional() }),
  savedCursor: placeSchema.optional(),
  wraps: z.boolean(),
  inserts: z.boolean(),
});

type Saved = z.output<typeof terminalStateSchema>;

/** Saves and restores what decides where a terminal puts text. It tracks the parts that xterm does not show. */
export class TerminalState {
  private regions: Saved['regions'] = {};
  private savedCursor: Saved['savedCursor'];

  constructor(
    private readonly xterm: Terminal,
    saved?: Saved,
  ) {
    this.track();
    if (saved) this.restore(saved);
  }

  /** Whether a scroll of the normal screen pushes its first row off. */
  get scrollsFromTop(): boolean {
    return (this.regions.normal?.top ?? 1) === 1;
  }

  save(): Saved {
    const { cols, rows, buffer, modes } = this.xterm;
    return {
      columns: cols,
      rows,
      normal: readScreen(buffer.normal),
      alternate: buffer.active.type === 'alternate' ? readScreen(buffer.alternate) : undefined,
      regions: { ...this.regions },
      savedCursor: this.savedCursor,
      wraps: modes.wraparoundMode,
      inserts: modes.insertMode,
    };
  }

  private restore({ columns, normal, alternate, regions, savedCursor, wraps, inserts }: Saved): void {
    const region = (range?: Saved['regions']['normal']) =>
      range ? `\x1b[${range.top};${range.bottom}r` : '';
    const steps = [
      paintRows(normal, columns),
      region(regions.normal),
      savedCursor ? `${moveTo(savedCursor.x, savedCursor.y)}\x1b7` : '',
      paintCursor(normal, columns),
    ];
    if (alternate) {
      steps.push('\x1b[?1049h', paintRows(alternate, columns), region(regions.alternate));
      steps.push(paintCursor(alternate, columns));
    }
    steps.push(wraps ? '' : '\x1b[?7l', inserts ? '\x1b[4h' : '');
    writeNow(this.xterm, steps.join(''));
  }

  /** Each handler returns false, so that xterm goes on to act on the sequence. */
  private track(): void {
    const { parser, buffer } = this.xterm;

    parser.registerCsiHandler({ final: 'r' }, (params) => {
      const top = numberAt(params, 0) || 1;
      const bottom = Math.min(numberAt(params, 1) || this.xterm.rows, this.xterm.rows);
      if (bottom > top) this.regions[buffer.active.type] = { top, bottom };
      return false;
    });
    buffer.onBufferChange(() => {
      this.regions.alternate = undefined;
    });

    const saveCursor = () => {
      const { type, cursorX, cursorY } = buffer.active;
      if (type === 'normal') this.savedCursor = { x: cursorX, y: cursorY };
      return false;
    };
    parser.registerEscHandler({ final: '7' }, saveCursor);
    parser.registerCsiHandler({ final: 's' }, saveCursor);

    parser.registerCsiHandler({ intermediates: '!', final: 'p' }, () => {
      this.regions[buffer.active.type] = undefined;
      this.savedCursor = undefined;
      return false;
    });
    parser.registerEscHandler({ final: 'c' }, () => {
      this.regions = {};
      this.savedCursor = undefined;
      return false;
    });
  }
}

export function createXterm(columns: number, rows: number): Terminal {
  // The one row of scrollback is where a row can be read just after it has left the screen.
  const terminal = new (headless().Terminal)({
    cols: columns,
    rows,
    scrollback: 1,
    allowProposedApi: true,
    logLevel: 'off',
  });
  terminal.loadAddon(new (unicode11().Unicode11Addon)());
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
function paintRows({ rows }: Screen, columns: number): string {
  // Only running over the edge marks a row as wrapped. Erasing characters keeps the mark.
  const erase = (y: number) => `${moveTo(0, y)}\x1b[${columns}X`;
  const wraps = rows.map(({ wrapped }, y) =>
    wrapped && y > 0 ? `${moveTo(columns - 1, y - 1)}..${erase(y - 1)}${erase(y)}` : '',
  );
  return [...wraps, ...rows.map(({ text }, y) => moveTo(0, y) + text)].join('');
}

function paintCursor({ rows, x, y }: Screen, columns: number): string {
  // Only filling a row leaves the cursor past its edge, about to wrap.
  return x < columns ? moveTo(x, y) : moveTo(0, y) + (rows[y]?.text ?? '');
}

export function numberAt(params: (number | number[])[], index: number): number {
  const param = params[index];
  return typeof param === 'number' ? param : 0;
}
