import { distance } from 'fastest-levenshtein';

const LONGEST_NAME = 100;

/** The name that `typed` is most likely a slip for, in any letter case. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  if (typed.length > LONGEST_NAME) return undefined;
  const allowed = Math.min(2, typed.length - 1);
  const lettersOf = (word: string): string => [...word.toLowerCase()].sort().join('');
  // Two letters that are swapped count as two slips, and are likelier than any other two.
  const rankOf = (name: string, slips: number): number =>
    slips - (lettersOf(name) === lettersOf(typed) ? 0.5 : 0);
  return names
    .map((name) => ({ name, slips: distance(typed.toLowerCase(), name.toLowerCase()) }))
    .filter(({ slips }) => slips <= allowed)
    .sort((a, b) => rankOf(a.name, a.slips) - rankOf(b.name, b.slips))[0]?.name;
}

/** A sentence with a space before it, or nothing. */
export function didYouMean(name: string | undefined, prefix = ''): string {
  return name ? ` Did you mean \`${prefix}${name}\`?` : '';
}
