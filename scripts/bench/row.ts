import type { Spread } from './timing.js';

export interface Sizes {
  sessions: number;
  samples: number;
  commands: number;
  idleSeconds: number;
  journalRows: number;
  texts: number;
  seed: number;
  machines: number;
}

export interface Figure {
  value: number;
  unit: 'ms' | 'MB' | '%' | '×' | '';
  /** What a reader needs beside the number. */
  note?: string;
}

/** One line of the report. */
export interface Row {
  measure: string;
  /** The profile of Hero's sessions. */
  profile: string;
  hero: Figure;
  baseline?: Figure;
  target?: { words: string; met: boolean };
}

export function timeFigure({ median, p90, samples }: Spread): Figure {
  return { value: median, unit: 'ms', note: `p90 ${Math.round(p90)}, n=${samples}` };
}

export function under(limit: number, { value, unit }: Figure): Row['target'] {
  return { words: `under ${withUnit(limit, unit)}`, met: value < limit };
}

export function atMostTimes(times: number, ours: Figure, theirs: Figure): Row['target'] {
  const ratio = ours.value / theirs.value;
  return { words: `at most ${times} times as long (is ${ratio.toFixed(2)})`, met: ratio <= times };
}

export function withUnit(value: number, unit: Figure['unit']): string {
  const number = value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 2 : 0 });
  return /^[a-z]/i.test(unit) ? `${number} ${unit}` : `${number}${unit}`;
}
