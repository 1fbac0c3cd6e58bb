/** What a spreadsheet takes for the start of a formula, also in full width or after white space. */
const FORMULA = /^(?:\s*[=+\-@＝＋－＠]|[\t\r\n])/;

/** One line of RFC 4180. A cell that a spreadsheet would run gets an apostrophe in front. */
export function csvLine(cells: string[]): string {
  const quoted = cells.map((cell) => `"${(FORMULA.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"`);
  return `${quoted.join(',')}\r\n`;
}
