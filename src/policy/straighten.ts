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
