import { type Figure, type Row, withUnit } from './row.js';

function inWords(figure?: Figure): string {
  if (!figure) return '';
  return withUnit(figure.value, figure.unit) + (figure.note ? ` (${figure.note})` : '');
}

/** A Markdown table. */
export function report(rows: Row[]): string {
  const heads = ['Measure', 'Profile', 'Hero', 'Baseline', 'Target'];
  const cells = rows.map(({ measure, profile, hero, baseline, target }) => [
    measure,
    profile,
    inWords(hero),
    inWords(baseline),
    target ? `${target.met ? 'met' : 'MISSED'}: ${target.words}` : '',
  ]);
  const widths = heads.map((head, n) => Math.max(head.length, ...cells.map((row) => row[n].length)));
  return [heads, widths.map((width) => '-'.repeat(width)), ...cells]
    .map((row) => `| ${row.map((cell, n) => cell.padEnd(widths[n])).join(' | ')} |`)
    .join('\n');
}
