import { HeroError } from '../domain/errors.js';
import type { Syntax } from '../engine/commands/command.js';
import { straighten } from '../policy/straighten.js';

/** Room for the longest input, with words and flags before it. */
const LONGEST_LINE = 110_000;

/** Splits off the first word. The rest keeps its own spacing, after the one gap that ends the word. */
export function firstWord(line: string): [word: string, rest: string] {
  const [taken = '', word = ''] = /^\s*(\S*)[^\S\n]*\n?/.exec(line) ?? [];
  return [word, line.slice(taken.length)];
}

/** What follows the `!`, if a message is a command. */
export function commandLineIn(text: string): string | undefined {
  return /^\s*!([a-z].*)$/is.exec(text)?.[1];
}

export function fieldOf(word: string): string {
  return word.replace(/\W/g, '');
}

export function usageOf({ words = [], flags = {} }: Syntax): string {
  const shownFlags = Object.entries(flags).map(
    ([name, { value }]) => `[--${name}${value ? ` ${value}` : ''}]`,
  );
  const isRest = (word: string): boolean => word.includes('...');
  return [...words.filter((word) => !isRest(word)), ...shownFlags, ...words.filter(isRest)].join(' ');
}

/** Reads what follows a verb. Words and flags are straightened and unquoted; the rest of the line stays as typed. */
export function parseWords(line: string, syntax: Syntax): Record<string, string | boolean> {
  if (line.length > LONGEST_LINE)
    throw new HeroError(
      'invalid_input',
      'That command is too long. Put its text in a file, and name the file.',
    );
  const input: Record<string, string | boolean> = {};
  const unfilled = [...(syntax.words ?? [])];
  let rest = line;

  const take = (): string => {
    const [word, after] = firstWord(rest);
    rest = after;
    return unquote(straighten(word));
  };

  while (/\S/.test(rest)) {
    const flag = syntax.flags && /^--(\w[\w-]*)(?:=(.*))?$/.exec(straighten(firstWord(rest)[0]));
    if (flag) {
      const name = (flag[1] ?? '').toLowerCase();
      const known = Object.entries(syntax.flags ?? {}).find(([candidate]) => candidate === name)?.[1];
      if (!known) throw new HeroError('invalid_input', `There is no flag \`--${name}\`.`);
      take();
      input[name] = known.value ? unquote(flag[2] ?? take()) : true;
      continue;
    }

    const word = unfilled.shift();
    if (!word) throw new HeroError('invalid_input', `\`${firstWord(rest)[0]}\` is one word too many.`);
    if (word.includes('...')) return { ...input, [fieldOf(word)]: rest };
    input[fieldOf(word)] = take();
  }
  return input;
}

/** People copy names from Hero's replies together with their backticks. */
export function unquote(word: string): string {
  return word.replace(/^(["'`])(.*)\1$/, '$2');
}
