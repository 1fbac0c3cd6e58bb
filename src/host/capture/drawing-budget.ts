import type { IFunctionIdentifier, Terminal } from '@xterm/headless';
import { numberAt } from './screen.js';

/** Work is counted in cells that are erased, moved or read. One write gets all three of these. */
const CELLS_PER_WRITE = 200_000;
const SCREENS_PER_WRITE = 7;
const CELLS_PER_CHARACTER = 75;
/** A write is a slice of a spool. A longer one holds a string that was waited for, which draws nothing. */
const COUNTED_CHARACTERS = 4096;

/** Making a row, or printing a character, costs as much as erasing this many cells. */
const NEW_ROW_CELLS = 200;
const PRINT_CELLS = 10;
/** How often a resize or a reset goes over the screen. */
const REBUILD_SCREENS = 3;
/** What a resize costs besides, on the smallest screen too. */
const RESIZE_CELLS = 100_000;

const ALTERNATE_SCREEN_MODES = [47, 1047, 1049];

type Params = (number | number[])[];

/**
 * Bounds the work that one write can ask of xterm. A few bytes can erase the whole screen, and xterm 6 repeats a
 * scroll or a character as often as a sequence says, up to two billion times. A sequence that costs more than is
 * left is ignored. Text is always printed.
 */
export class DrawingBudget {
  private cells = 0;
  /** The largest screen that this write has been given cells for. */
  private largestScreen = 0;

  /** Make it after all other handlers: xterm asks the newest first, and an ignored sequence must reach none. */
  constructor(
    private readonly xterm: Terminal,
    private readonly isExempt: () => boolean,
  ) {
    const { parser, buffer } = xterm;
    const meter = (id: IFunctionIdentifier, cost: (count: number) => number) =>
      parser.registerCsiHandler(id, (params) => !this.allows(cost(numberAt(params, 0) || 1)));

    for (const final of 'LMST')
      meter({ final }, (count) => count * (xterm.cols + xterm.rows + NEW_ROW_CELLS));
    for (const final of 'IZ') meter({ final }, (count) => count * PRINT_CELLS);
    meter({ final: 'b' }, (count) => count * this.repeatCells());
    for (const prefix of ['', '?'])
      parser.registerCsiHandler({ prefix, final: 'J' }, (params) => !this.allows(this.eraseCells(params)));
    // Scrolling sideways, and inserting or deleting columns.
    for (const final of '@A') meter({ intermediates: ' ', final }, () => REBUILD_SCREENS * this.screen);
    for (const final of '}~') meter({ intermediates: "'", final }, () => REBUILD_SCREENS * this.screen);

    // Leaving the alternate screen is paid for on entering it. Ignored, it would hide all that follows.
    const onAlternate = () => buffer.active.type === 'alternate';
    const rebuilds = () => this.allows(REBUILD_SCREENS * this.screen);
    const switches = (params: Params) => ALTERNATE_SCREEN_MODES.some((mode) => params.includes(mode));
    let entryIgnored = false;
    parser.registerCsiHandler({ prefix: '?', final: 'h' }, (params) => {
      if (!switches(params)) return false;
      entryIgnored = !onAlternate() && !rebuilds();
      return entryIgnored;
    });
    // Leaving a screen that was never entered would put the cursor back to where an older entry found it.
    parser.registerCsiHandler({ prefix: '?', final: 'l' }, (params) => entryIgnored && switches(params));
    parser.registerEscHandler({ final: 'c' }, () => !rebuilds() && !onAlternate());
    parser.registerEscHandler({ intermediates: '#', final: '8' }, () => !rebuilds());

    // Going to the top has the screen read. It is ignored before erasing is, so that no line is written over.
    parser.registerCsiHandler({ final: 'H' }, (params) => {
      if (numberAt(params, 0) > 1 || onAlternate() || isExempt()) return false;
      return this.cellsLeft() < 2 * this.screen || !this.allows(buffer.active.cursorY > 0 ? this.screen : 0);
    });
  }

  /** Call it before each write. */
  renew(characters: number): void {
    const forText = Math.min(characters, COUNTED_CHARACTERS) * CELLS_PER_CHARACTER;
    this.cells = CELLS_PER_WRITE + forText;
    this.largestScreen = 0;
  }

  allowsResize(columns: number, rows: number): boolean {
    const screen = Math.max(this.screen, (columns + NEW_ROW_CELLS) * rows);
    return this.allows(RESIZE_CELLS + REBUILD_SCREENS * screen);
  }

  private allows(cells: number): boolean {
    if (this.isExempt()) return true;
    if (cells > this.cellsLeft()) return false;
    this.cells -= cells;
    return true;
  }

  private cellsLeft(): number {
    const growth = Math.max(0, this.screen - this.largestScreen);
    this.largestScreen += growth;
    this.cells += SCREENS_PER_WRITE * growth;
    return this.cells;
  }

  private get screen(): number {
    return (this.xterm.cols + NEW_ROW_CELLS) * this.xterm.rows;
  }

  /** A spinner erases below itself for each frame. That is cheap, since no row is read or made. */
  private eraseCells(params: Params): number {
    const { buffer, cols, rows } = this.xterm;
    const { cursorY } = buffer.active;
    return numberAt(params, 0) === 0 && cursorY > 0 ? (cols * (rows - cursorY)) / 4 : this.screen;
  }

  /** The cell before the cursor is repeated with all its combining marks, and each copy may push a row along. */
  private repeatCells(): number {
    const { buffer, cols, rows, modes } = this.xterm;
    const { baseY, cursorX, cursorY } = buffer.active;
    const line = buffer.active.getLine(baseY + cursorY);
    const length = line?.translateToString(false, Math.max(0, cursorX - 2), cursorX).length || 1;
    return length * PRINT_CELLS + (modes.insertMode ? cols : 0) + (2 * (rows + NEW_ROW_CELLS)) / cols;
  }
}
