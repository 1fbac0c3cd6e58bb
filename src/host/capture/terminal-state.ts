import type { Terminal } from '@xterm/headless';
import { z } from 'zod';
import { moveTo, paintCursor, paintRows, readScreen, screenSchema, writeNow } from './screen.js';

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

export function numberAt(params: (number | number[])[], index: number): number {
  const param = params[index];
  return typeof param === 'number' ? param : 0;
}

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
