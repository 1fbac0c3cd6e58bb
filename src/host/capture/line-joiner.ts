import { z } from 'zod';

/** A longer line is broken, so that output with no newline cannot fill memory. */
export const LONGEST_LINE = 200_000;

export const joinerSchema = z.object({
  /** The start of a wrapped line whose first rows have left the screen. */
  head: z.string(),
  /** Blank rows and cells before this place were taken earlier, and are not output. */
  start: z.object({ x: z.number(), y: z.number() }),
});

export type JoinerState = z.output<typeof joinerSchema>;

/** Joins screen rows, given from the top down, into the lines that a program wrote. */
export class LineJoiner {
  private head: string;
  private start: JoinerState['start'];

  constructor(state: JoinerState = { head: '', start: { x: 0, y: 0 } }) {
    this.head = state.head;
    this.start = { ...state.start };
  }

  get state(): JoinerState {
    return { head: this.head, start: { ...this.start } };
  }

  /** Takes the next row, and returns the line that it ends, if any. */
  add(row: string, continues: boolean): string | undefined {
    let text = row;
    if (this.start.y > 0 && text.trim() === '') {
      this.start.y -= 1;
      return undefined;
    }
    if (this.start.y === 0 && text.slice(0, this.start.x).trim() === '') text = text.slice(this.start.x);
    this.start.x = 0;
    this.start.y = 0;

    const line = this.head + text;
    const goesOn = continues && line.length < LONGEST_LINE;
    this.head = goesOn ? line : '';
    if (goesOn) return undefined;
    return continues ? line : line.trimEnd();
  }
}
