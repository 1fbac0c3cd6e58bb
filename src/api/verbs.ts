import { z } from 'zod';
import type { FrontEnd } from '../domain/actor.js';
import { filesProblem } from '../domain/attachments.js';
import { HeroError } from '../domain/errors.js';
import { straighten } from '../domain/text.js';
import type { Access } from '../policy/roles.js';
import type { Caller, Reply } from './engine.js';

/** Room for the longest input, with words and flags before it. */
const LONGEST_LINE = 110_000;
/** More than twice the 40,000 characters that one chat message can hold. */
const MAX_INPUT_CHARACTERS = 100_000;

/** How a verb is typed, in a thread and on the command line alike. */
interface Syntax {
  /** The input fields that its words fill: `<needed>`, `[optional]`, and last `<rest...>` or `[rest...]`. */
  words?: string[];
  /** For a verb that reads its one word by itself: how help writes that. Its quotes are kept. */
  usage?: string;
  /** The input fields that flags fill. One with no `value` is a switch. */
  flags?: Record<string, { value?: string; help: string }>;
}

export interface VerbTraits extends Syntax {
  name: string;
  summary: string;
  access: Access;
  /** By default every front end but the bridge. */
  via?: FrontEnd[];
  /** Further front ends that do not offer it. */
  except?: FrontEnd[];
  /** It means nothing to a session that reads commands. */
  agentsOnly?: boolean;
  /** The other way round. */
  shellOnly?: boolean;
  /** The heading under which help lists it. */
  group?: string;
  /** It acts on a program that Hero runs, which a mirror of a local session lacks. */
  needsProgram?: boolean;
  /** A hub runs it on its copy of another machine's session. Any other verb on a session goes to its machine. */
  runsOnHub?: boolean;
  /** Left out of help: buttons and programs use it. */
  hidden?: boolean;
  /** It changes nothing, so pages and scripts may call it often without an audit entry. */
  readOnly?: boolean;
  /** It can end what is filling the disk, so it runs even when its audit entry has to wait for room. */
  worksOnFullDisk?: boolean;
  /** Running it twice would do harm, so after a crash it is not run again. */
  once?: boolean;
  /** How long it may take, if that is more than a program waits by itself. */
  longestSeconds?: number;
  /** It may open a proposal, which the command line then offers to answer. */
  proposes?: boolean;
  /** Its text counts towards the input rate, and asks before it runs late. Other late verbs are refused. */
  queuesText?: boolean;
}

/** A verb about a front end's own affairs. The engine authorises and audits it like any other. */
export interface FrontEndVerb<Schema extends z.ZodType = z.ZodType> extends VerbTraits {
  input: Schema;
  run(input: z.output<Schema>, caller: Caller): Reply | Promise<Reply>;
}

export function frontEndVerb<Schema extends z.ZodType>(verb: FrontEndVerb<Schema>): FrontEndVerb {
  return verb;
}

export const inputText = z
  .string()
  .max(
    MAX_INPUT_CHARACTERS,
    `is longer than ${MAX_INPUT_CHARACTERS} characters. Put it in a file, and name the file`,
  )
  .refine((text) => text.trim() !== '', 'is empty');

/** Throws unless one message may have files of these sizes, in bytes. */
export function assertFilesFit(sizes: number[]): void {
  const problem = filesProblem(sizes);
  if (problem) throw filesRefused(problem);
}

export function filesRefused(why: string): HeroError {
  return new HeroError('invalid_input', `That message was not delivered, and no file was saved. ${why}`);
}

/** Splits off the first word. The rest keeps its own spacing, after the one gap that ends the word. */
export function firstWord(line: string): [word: string, rest: string] {
  const [taken = '', word = ''] = /^\s*(\S*)[^\S\n]*\n?/.exec(line) ?? [];
  return [word, line.slice(taken.length)];
}

/** What follows the `!`, if a message is a command. */
export function commandLineIn(text: string): string | undefined {
  return /^\s*!([a-z].*)$/is.exec(text)?.[1];
}

/** Whether a command line begins with one of these verbs. */
export function namesVerb(line: string, ...verbs: string[]): boolean {
  return verbs.includes(firstWord(line)[0].replace(/^!/, '').toLowerCase());
}

/** Whether a message's files are read: by a plain reply, which has no command line, and by these two commands. */
export function takesFiles(line: string | undefined): boolean {
  return line === undefined || namesVerb(line, 'send', 'start');
}

export function fieldOf(word: string): string {
  return word.replace(/\W/g, '');
}

export function usageOf({ words = [], flags = {}, usage }: Syntax): string {
  if (usage) return usage;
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
