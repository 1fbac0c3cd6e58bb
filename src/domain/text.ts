/** At most `length` UTF-16 units from the start, never half of a surrogate pair. */
export function headOf(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length).replace(/[\ud800-\udbff]$/, '');
}

/** The same from the end. */
export function tailOf(text: string, length: number): string {
  return text.length <= length ? text : text.slice(text.length - length).replace(/^[\udc00-\udfff]/, '');
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${headOf(text, length - 1)}…`;
}

export function oneLine(text: string, length: number): string {
  let line = '';
  for (const [word] of text.matchAll(/\S+/g)) {
    line += line === '' ? word : ` ${word}`;
    if (line.length > length) break;
  }
  return shorten(line, length);
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Keeps tabs and newlines. Any other control character could steer a terminal, or end a bracketed paste early. */
export function withoutControls(text: string): string {
  return text.replace(/[^\P{Cc}\t\n]/gu, '');
}

const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/** Control, direction and other invisible characters are written out, so that a command reads as it would run. */
export function visible(text: string): string {
  return text.replace(INVISIBLE, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/** Whether `visible` would write out more than `most` characters. It stops counting there. */
export function hasMoreInvisible(text: string, most: number): boolean {
  let found = 0;
  for (const _mark of text.matchAll(INVISIBLE)) if (++found > most) return true;
  return false;
}

export function listed(names: string[]): string {
  return names.map((name) => `\`${name}\``).join(', ');
}

/** For a list that may be long. */
export function listedFew(names: string[], most = 5): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return listed(names.slice(0, most).map((name) => tailOf(name, 100))) + more;
}

/**
 * Undoes what a phone's keyboard does to a command: curly quotes, `--` as a long dash, `...` as one character.
 * A dash between spaces or inside a word is punctuation as often as not, and a lone `--` is common in commands,
 * so dashes change only outside quotes.
 */
export function straighten(text: string): string {
  return text
    .replace(/[“”„‟]/g, '"')
    .replace(/[‘’‚‛]/g, "'")
    .replace(/[\u00a0\u202f]/g, ' ')
    .replace(/"[^"\n]*"|'[^'\n]*'|(?<!\S)[—–]|…/g, (found) => {
      if (found === '…') return '...';
      return found.length === 1 ? '--' : found;
    });
}

/** Cents, or as many more digits as it takes to show anything of a small amount. */
export function dollars(amount: number): string {
  return `$${amount > 0 && amount < 0.1 ? Number(amount.toPrecision(2)) : amount.toFixed(2)}`;
}

/** For a shell, to which the backticks around a command would mean something else. */
export function unwrapCode(text: string): string {
  return codeIn(text.trim()) ?? text;
}

/** The code, if `text` is one fenced block or one span of inline code and nothing else. */
function codeIn(text: string): string | undefined {
  const fenced = /^```(.+)```$/s.exec(text)?.[1];
  if (fenced === undefined) return /^`([^`]+)`$/.exec(text)?.[1];
  if (fenced.includes('```')) return undefined;

  // Any other first word could be a command: "```ls\npwd```".
  const code = fenced.replace(/^\n/, '').replace(/\n$/, '');
  return code.replace(/^(?:bash|sh|zsh|shell|console|text)\n/i, '');
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
}

/** The end of a screen, without its blank lines. */
export function lastFilledLines(screen: string, lines: number): string {
  return screen
    .split('\n')
    .filter((line) => line.trim())
    .slice(-lines)
    .join('\n');
}
