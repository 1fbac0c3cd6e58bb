import type { IBuffer, Terminal } from '@xterm/headless';
import { z } from 'zod';
import { PANE_SIZE } from '../../domain/terminal.js';
import { tailOf } from '../../domain/text.js';
import { SIZE_OSC } from '../tmux/panes.js';
import { DrawingBudget } from './drawing-budget.js';
import {
  createXterm,
  moveTo,
  numberAt,
  readScreen,
  rowAt,
  TerminalState,
  terminalStateSchema,
  writeNow,
} from './screen.js';

/** A longer line is broken, so that output with no newline cannot fill memory. */
export const LONGEST_LINE = 200_000;

/** How much of the open line is drawn again after a resize. What comes before counts as scrolled off. */
const REDRAWN_CHARS = 2000;

const RESIZE = new RegExp(`\x1b\\]${SIZE_OSC};size;([1-9]\\d{0,2});([1-9]\\d{0,2})\x07`, 'g');

/** Any program can print that sequence, and cells cost memory and time. */
const LARGEST = { columns: 500, rows: 200 };
const ORIGIN = { x: 0, y: 0 };

const joinerSchema = z.object({
  /** The start of a wrapped line whose first rows have left the screen. */
  head: z.string(),
  /** Blank rows and cells before this place were taken earlier, and are not output. */
  start: z.object({ x: z.number(), y: z.number() }),
});

type Joiner = z.output<typeof joinerSchema>;

export const snapshotSchema = z.object({
  terminal: terminalStateSchema,
  joiner: joinerSchema,
  repainting: z.boolean(),
  steppedUp: z.boolean(),
});

export type Snapshot = z.output<typeof snapshotSchema>;

/**
 * A terminal that turns what programs print into lines, each given out once: to `onLine` when it scrolls off
 * or is cleared away, or else by a `take` method, which blanks it on the screen.
 */
export class LineTerminal {
  private readonly xterm: Terminal;
  private readonly state: TerminalState;
  private readonly budget: DrawingBudget;
  private joiner: Joiner;
  /** Whether a program draws frames over the normal screen, as `top` does. */
  private repainting: boolean;
  /** Whether the cursor last went up by steps, as a spinner's does before it erases what it drew. */
  private steppedUp: boolean;
  /** Set while the screen is changed by this class, and not by the program. */
  private editing = false;

  constructor(
    private readonly onLine: (line: string) => void,
    snapshot?: Snapshot,
  ) {
    const { columns, rows } = snapshot?.terminal ?? PANE_SIZE;
    this.xterm = createXterm(columns, rows);
    this.state = new TerminalState(this.xterm, snapshot?.terminal);
    this.joiner = { head: '', start: ORIGIN, ...snapshot?.joiner };
    this.repainting = snapshot?.repainting ?? false;
    this.steppedUp = snapshot?.steppedUp ?? false;
    this.listen();
    this.budget = new DrawingBudget(this.xterm, () => this.editing);
  }

  /** `text` must not end inside an escape sequence. */
  write(text: string): void {
    this.budget.renew(text.length);
    const resizes = [...text.matchAll(RESIZE)];
    let from = 0;
    for (const match of resizes) {
      writeNow(this.xterm, text.slice(from, match.index));
      const columns = Math.min(Number(match[1]), LARGEST.columns);
      const rows = Math.min(Number(match[2]), LARGEST.rows);
      if (match === resizes.at(-1) || this.budget.allowsResize(columns, rows)) this.resize(columns, rows);
      from = match.index + match[0].length;
    }
    writeNow(this.xterm, text.slice(from));
  }

  /** Takes all that is left, and undoes any mode that a program left on. */
  takeAll(): string[] {
    // CAN abandons a sequence that binary output left open.
    this.edit(this.onNormalScreen ? '\x18' : '\x18\x1b[?1049l');
    const lines = this.peek(this.usedRows());
    this.edit('\x1b[!p\x1b[2J');
    this.startAt(this.normal.cursorX, this.normal.cursorY);
    return lines;
  }

  /** Takes the lines above the cursor's, apart from the last `keep` of them. */
  takeFinished(keep = 0): string[] {
    const { cursorX, cursorY } = this.normal;
    if (this.isFullScreen || cursorX >= this.xterm.cols) return [];

    let end = this.lineStart(cursorY);
    for (let kept = 0; kept < keep && end > 0; kept++) end = this.lineStart(end - 1);
    const lines = this.peek(end);
    if (lines.length === 0) return lines;

    const erasures = Array.from({ length: end }, (_, y) => `${moveTo(0, y)}\x1b[2K`);
    this.edit(erasures.join('') + moveTo(cursorX, cursorY));
    this.startAt(0, end);
    return lines;
  }

  /** What is on the screen and has not been given out. */
  view(): { type: 'tail' | 'screen'; text: string } {
    if (!this.isFullScreen) return { type: 'tail', text: this.peek(this.usedRows()).join('\n').trimEnd() };
    const rows = readScreen(this.xterm.buffer.active).rows.map((row) => row.text.trimEnd());
    return { type: 'screen', text: rows.join('\n').trimEnd() };
  }

  /** Whether the screen looks as if a program waits for keys: a line is left open, or it fills the screen. */
  get invitesInput(): boolean {
    return this.isFullScreen || this.normal.cursorX > 0;
  }

  get isFullScreen(): boolean {
    return this.repainting || !this.onNormalScreen;
  }

  snapshot(): Snapshot {
    const { repainting, steppedUp } = this;
    return { terminal: this.state.save(), joiner: { ...this.joiner }, repainting, steppedUp };
  }

  private get normal(): IBuffer {
    return this.xterm.buffer.normal;
  }

  private get onNormalScreen(): boolean {
    return this.xterm.buffer.active.type === 'normal';
  }

  private listen(): void {
    const { parser } = this.xterm;
    const onCsi = (final: string, listener: (first: number) => void) =>
      parser.registerCsiHandler({ final }, (params) => {
        if (!this.editing && this.onNormalScreen) listener(numberAt(params, 0));
        return false;
      });

    // xterm also tells of a scroll when it changes screens, which comes just before it says so.
    let wasNormal = this.onNormalScreen;
    this.xterm.buffer.onBufferChange(() => {
      wasNormal = this.onNormalScreen;
    });
    this.xterm.onScroll(() => {
      if (wasNormal && this.onNormalScreen && !this.editing && this.normal.baseY > 0) this.scrollOff(-1);
    });
    onCsi('S', (count) => {
      for (let y = 0; y < Math.min(count || 1, this.xterm.rows); y++) this.scrollOff(y);
    });
    for (const up of ['A', 'F']) {
      onCsi(up, () => {
        this.steppedUp = true;
      });
    }
    onCsi('H', (row) => {
      this.steppedUp = false;
      if (row <= 1 && this.normal.cursorY > 0) this.repainting ||= readScreen(this.normal).rows.length > 0;
    });
    onCsi('J', (mode) => {
      const atHome = this.normal.cursorX === 0 && this.normal.cursorY === 0;
      if (mode === 2 || (mode === 0 && atHome && !this.steppedUp)) this.clearAway(this.normal.cursorY);
    });
    parser.registerEscHandler({ final: 'c' }, () => {
      this.clearAway(0);
      return false;
    });

    // A link's address is never read, and xterm slows down with each one that it keeps.
    parser.registerOscHandler(8, () => true);

    // Ignored: erasing the scrollback, which xterm tells as a scroll, and erasing up from the last column, on
    // which xterm 6.0 can throw.
    const isIgnored = (mode: number) =>
      mode === 3 || (mode === 1 && this.xterm.buffer.active.cursorX + 1 >= this.xterm.cols);
    parser.registerCsiHandler({ final: 'J' }, (params) => isIgnored(numberAt(params, 0)));
    parser.registerCsiHandler({ prefix: '?', final: 'J' }, (params) => isIgnored(numberAt(params, 0)));
  }

  private scrollOff(y: number): void {
    if (!this.state.scrollsFromTop) return;
    const continues = this.normal.getLine(this.normal.baseY + y + 1)?.isWrapped ?? false;
    const line = joinRow(this.joiner, rowAt(this.normal, y).text, continues);
    if (line !== undefined) this.onLine(line);
  }

  private clearAway(nextRow: number): void {
    for (const line of this.peek(this.usedRows())) this.onLine(line);
    this.startAt(0, nextRow);
  }

  /** Shrinking would cut rows and push others off unseen, so only the open line crosses a resize. */
  private resize(columns: number, rows: number): void {
    if (columns === this.xterm.cols && rows === this.xterm.rows) return;
    const { repainting, onNormalScreen } = this;
    const cursorAt = onNormalScreen ? this.normal.cursorX : 0;
    const lines = repainting ? [] : this.peek(this.usedRows());
    const isOpen = rowAt(this.normal, this.normal.cursorY).text.trim() !== '';
    const openLine = isOpen ? (lines.pop() ?? '') : '';
    for (const line of lines) this.onLine(line);

    const trailingBlanks = cursorAt - rowAt(this.normal, this.normal.cursorY).text.trimEnd().length;
    const indent = isOpen ? 0 : Math.min(cursorAt, columns - 1);
    this.edit('\x1b[?1049l\x1b[!p\x1b[2J\x1b[H');
    this.editing = true;
    this.xterm.resize(columns, rows);
    this.edit(`\x1b[2J${moveTo(indent, 0)}`);
    const redrawn = tailOf(openLine, REDRAWN_CHARS);
    this.startAt(indent, 0, openLine.slice(0, openLine.length - redrawn.length));
    if (isOpen)
      writeNow(this.xterm, redrawn + (cursorAt === 0 ? '\r' : ' '.repeat(Math.max(trailingBlanks, 0))));
    if (!onNormalScreen) this.edit('\x1b[?1049h');
    this.repainting = repainting;
  }

  private edit(sequences: string): void {
    this.editing = true;
    writeNow(this.xterm, sequences);
    this.editing = false;
  }

  private startAt(x: number, y: number, head = ''): void {
    this.joiner = { head, start: { x, y } };
    this.repainting = false;
  }

  /** The lines in the top `count` rows. */
  private peek(count: number): string[] {
    const joiner = { ...this.joiner };
    return Array.from({ length: count }, (_, y) =>
      joinRow(joiner, rowAt(this.normal, y).text, y + 1 < count && rowAt(this.normal, y + 1).wrapped),
    ).filter((line) => line !== undefined);
  }

  /** The rows above the cursor, and any further ones with text. */
  private usedRows(): number {
    const { rows, y } = readScreen(this.normal);
    const withText = rows.findLastIndex((row) => row.text.trim() !== '') + 1;
    return Math.max(withText, y, this.joiner.head === '' ? 0 : 1);
  }

  private lineStart(row: number): number {
    let y = row;
    while (y > 0 && rowAt(this.normal, y).wrapped) y -= 1;
    return y;
  }
}

/** Joins screen rows, given from the top down, into the lines that a program wrote. Returns the line that `row` ends. */
function joinRow(joiner: Joiner, row: string, continues: boolean): string | undefined {
  const { start } = joiner;
  if (start.y > 0 && row.trim() === '') {
    joiner.start = { x: start.x, y: start.y - 1 };
    return undefined;
  }
  const text = start.y === 0 && row.slice(0, start.x).trim() === '' ? row.slice(start.x) : row;
  joiner.start = ORIGIN;

  const line = joiner.head + text;
  const goesOn = continues && line.length < LONGEST_LINE;
  joiner.head = goesOn ? line : '';
  if (goesOn) return undefined;
  return continues ? line : line.trimEnd();
}
