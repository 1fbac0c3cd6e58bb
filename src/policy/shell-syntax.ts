// Tells a shell script's commands from its data: quoted text, comments, here-documents and `case` patterns.
// It takes any text, in time proportional to its length. A quote or a here-document that is never closed hides nothing.

export interface Command {
  /** Without their quotes. `$HOME` becomes `~`, a substitution `SUBSTITUTION`, and other variables stay as written. */
  words: string[];
  /** The files that its output is redirected to. */
  outputs: string[];
  /** Its here-documents and here-strings. */
  inputs: string[];
  /** The commands in its substitutions or, for a subshell, in its parentheses. */
  nested: Command[];
  pipedFrom?: Command;
  /** It is the `name()` before a function's body. */
  definesFunction?: boolean;
}

export const SUBSTITUTION = '$SUBSTITUTION';

/** Keeps the parser far from the end of the stack. */
const MAX_DEPTH = 40;
/** More than an input of ordinary lines can hold. It bounds the time for which a script holds up the daemon. */
const MAX_COMMANDS = 6000;

const BLANKS = /(?:[^\S\n]|\\\n)+/y;
const COMMENT = /#[^\n]*/y;
const LINE = /[^\n]*\n?/y;
const REDIRECTION = /\d*(?:<<<|<<-?|&>>?|>[>|&]|<[&>]|[<>](?!\())/y;
const OPERATOR = /;;&?|;&|&&|\|\||\|&?|[;&)]/y;
const EMPTY_PARENTHESES = /\( *\)/y;
const UNQUOTED = /[^\s;&|()<>'"\\$`]+/y;
const DOUBLE_QUOTED = /[^"\\$`]+/y;
const SINGLE_QUOTES = /'[^']*'/y;
const ANSI_QUOTES = /\$'(?:[^'\\]|\\[\s\S])*'/y;
const BACKTICKS = /`(?:[^`\\]|\\[\s\S])*`?/y;
const ESCAPE = /\\[\s\S]?/y;
const HOME = /\$HOME\b|\$\{HOME(?::?\?)?\}/y;
const SUBSTITUTION_START = /[$<>]\(/y;

/** What lies between two parentheses. In arithmetic `<<` is a shift, and an array holds only words. */
type ListKind = 'script' | 'subshell' | 'arithmetic' | 'array';

interface HereDocument {
  command: Command;
  delimiter: string;
  stripsTabs: boolean;
  /** With an unquoted delimiter, the substitutions in the text run. */
  expands: boolean;
}

class TooLarge extends Error {}

/** Every simple command in the script, nested ones included. Nothing if they are too many, or nested too deeply. */
export function commandsOf(script: string): Command[] | undefined {
  const commands: Command[] = [];
  try {
    new Parser(script, commands, 0).readList('script');
    return commands;
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}

function newCommand(pipedFrom?: Command): Command {
  return { words: [], outputs: [], inputs: [], nested: [], pipedFrom };
}

class Parser {
  private at = 0;
  /** Their text starts on the next line. */
  private awaited: HereDocument[] = [];
  /** After one search to the end of the text has failed, no other is made. */
  private hasOpenHereDocument = false;

  constructor(
    private readonly text: string,
    private readonly found: Command[],
    private depth: number,
  ) {}

  /** Reads to the closing parenthesis, or for a script to the end. Gives the commands at this level. */
  readList(kind: ListKind): Command[] {
    if (++this.depth > MAX_DEPTH) throw new TooLarge();
    const list: Command[] = [];
    let command = newCommand();
    let openCases = 0;
    let inPattern = false;

    const isEmpty = ({ words, outputs, inputs, nested }: Command): boolean =>
      words.length + outputs.length + inputs.length + nested.length === 0;
    const endCommand = (piped = false): void => {
      if (isEmpty(command)) return;
      if (this.found.length === MAX_COMMANDS) throw new TooLarge();
      if (kind !== 'array') {
        list.push(command);
        this.found.push(command);
      }
      command = newCommand(piped ? command : undefined);
    };

    while (this.at < this.text.length) {
      if (this.take(BLANKS) || this.take(COMMENT)) continue;
      if (this.skip('\n')) {
        endCommand();
        this.readHereDocuments();
        continue;
      }

      const redirection = this.take(REDIRECTION);
      if (redirection) {
        if (kind !== 'arithmetic') this.readRedirection(redirection, command);
        continue;
      }

      const operator = this.take(OPERATOR);
      if (operator && inPattern) {
        inPattern = operator !== ')';
      } else if (operator) {
        if (operator === ')' && kind !== 'script') break;
        endCommand(operator === '|' || operator === '|&');
        inPattern = openCases > 0 && /^;[;&]/.test(operator);
      } else if (this.take(EMPTY_PARENTHESES)) {
        command.definesFunction = true;
        endCommand();
      } else if (this.skip('(')) {
        if (!inPattern) this.readParentheses(command, kind);
      } else {
        const word = this.readWord(command);
        if (word === 'esac' && openCases > 0 && command.words.length === 0) {
          openCases -= 1;
          inPattern = false;
        } else if (word === 'in' && startsCase(command.words)) {
          endCommand();
          openCases += 1;
          inPattern = true;
        } else if (!inPattern) {
          command.words.push(word);
        }
      }
    }
    endCommand();
    this.depth -= 1;
    return list;
  }

  /** After the opening one. */
  private readParentheses(command: Command, around: ListKind): void {
    const before = this.text[this.at - 2];
    const isArithmetic = around === 'arithmetic' || before === '(';
    const kind = before === '=' ? 'array' : isArithmetic ? 'arithmetic' : 'subshell';
    for (const inner of this.readList(kind)) command.nested.push(inner);
  }

  private readRedirection(operator: string, command: Command): void {
    this.take(BLANKS);
    const start = this.at;
    const target = this.readWord(command);
    if (operator.endsWith('<<<')) {
      command.inputs.push(target);
    } else if (operator.includes('<<')) {
      const expands = !/['"\\]/.test(this.text.slice(start, this.at));
      if (target)
        this.awaited.push({ command, delimiter: target, stripsTabs: operator.endsWith('-'), expands });
    } else if (operator.includes('>')) {
      command.outputs.push(target);
    }
  }

  private readHereDocuments(): void {
    for (const document of this.awaited.splice(0)) {
      const body = this.hasOpenHereDocument ? undefined : this.readBody(document);
      if (body === undefined) this.hasOpenHereDocument = true;
      else if (!document.expands) document.command.inputs.push(body);
      else document.command.inputs.push(this.parserOf(body).readExpanded(document.command));
    }
  }

  private readBody({ delimiter, stripsTabs }: HereDocument): string | undefined {
    const start = this.at;
    while (this.at < this.text.length) {
      const end = this.at;
      const line = this.take(LINE).replace(/\r?\n$/, '');
      if ((stripsTabs ? line.replace(/^\t+/, '') : line) === delimiter) return this.text.slice(start, end);
    }
    this.at = start;
    return undefined;
  }

  private readWord(command: Command): string {
    let word = '';
    for (;;) {
      const part = this.readWordPart(command);
      if (part === undefined) return word;
      word += part;
    }
  }

  private readWordPart(command: Command): string | undefined {
    const plain = this.take(UNQUOTED);
    if (plain) return plain;

    const escaped = this.take(ESCAPE);
    if (escaped) return escaped === '\\\n' ? '' : escaped.slice(1);

    const quoted = this.take(SINGLE_QUOTES);
    if (quoted) return quoted.slice(1, -1);

    const ansi = this.take(ANSI_QUOTES);
    if (ansi) return ansi.slice(2, -1).replace(/\\([\s\S])/g, (_all, mark) => (mark === 'n' ? '\n' : mark));

    if (this.skip('"')) return this.text.includes('"', this.at) ? this.readExpanded(command, '"') : '';
    if (this.skip("'")) return '';
    return this.readExpansion(command);
  }

  /** The inside of double quotes or, with no `closer`, a here-document's text. */
  private readExpanded(command: Command, closer?: '"'): string {
    let text = '';
    while (this.at < this.text.length && !(closer && this.skip(closer))) {
      const escaped = this.take(ESCAPE);
      if (escaped) text += escaped.replace(/^\\(?:\n|([$`"\\]))/, '$1');
      else text += this.take(DOUBLE_QUOTED) || (this.readExpansion(command) ?? this.text[this.at++]);
    }
    return text;
  }

  private readExpansion(command: Command): string | undefined {
    if (this.take(HOME)) return '~';
    if (this.take(SUBSTITUTION_START)) {
      this.readParentheses(command, 'subshell');
      return SUBSTITUTION;
    }
    const backticks = this.take(BACKTICKS);
    if (backticks) {
      const script = backticks.replace(/^`|`$/g, '').replace(/\\([$`\\])/g, '$1');
      for (const inner of this.parserOf(script).readList('script')) command.nested.push(inner);
      return SUBSTITUTION;
    }
    return this.skip('$') ? '$' : undefined;
  }

  private parserOf(text: string): Parser {
    return new Parser(text, this.found, this.depth);
  }

  /** Moves past what the pattern matches here, and gives that. */
  private take(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return '';
    const start = this.at;
    this.at = pattern.lastIndex;
    return this.text.slice(start, this.at);
  }

  private skip(character: string): boolean {
    if (this.text[this.at] !== character) return false;
    this.at += 1;
    return true;
  }
}

/** Whether `in` after these words opens a `case`. */
function startsCase(words: string[]): boolean {
  return words.at(-2) === 'case' && /^(do|then|else|\{)?$/.test(words.at(-3) ?? '');
}
