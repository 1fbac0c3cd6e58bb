import { posix } from 'node:path';
import { type Command, commandsOf, SUBSTITUTION } from './shell-syntax.js';

/** Programs and keywords that run the command which follows them, each with its options that take a value. */
const WRAPPERS = new Map<string, string[]>([
  ['sudo', ['-u', '-g', '--user', '--group']],
  ['doas', ['-u']],
  ['env', ['-u', '-C']],
  ['nice', ['-n']],
  ['timeout', ['-s', '-k']],
  ['xargs', ['-n', '-I', '-P']],
  ...'command exec nohup setsid time if elif then else while until do { !'
    .split(' ')
    .map((name): [string, string[]] => [name, []]),
]);
/** These run their input, or the argument of `-c`, as a script. */
const SHELL = /^(sh|bash|zsh|dash|ksh|ash|fish|su|runuser|source|\.|\$\{?SHELL\}?)$/;
/** These hand their input to a shell, here or elsewhere. */
const STARTS_SHELL = /^(ssh|at|batch|chroot|nsenter|unshare)$/;
/** These do if an argument names one, as in `docker exec -i app sh`. */
const CONTAINER_TOOL = /^(docker|podman|kubectl|lxc|incus|busybox)$/;

const SYSTEM_FOLDER =
  /^\/(bin|boot|dev|etc|home(\/[^/]+)?|lib\w*|opt|root|sbin|srv|usr|var|Applications|Library|System|Users(\/[^/]+)?)?$/;
const DEVICE =
  /^\/dev\/(?!(null|zero|full|u?random|console|kmsg|std(in|out|err))$|tty|(pts|fd|shm|tcp|udp)\/)/;
/** Stands for any home folder. */
const HOME = '/home/user';

/** A script with none of these cannot match a rule, and passes unread whatever its size. */
const SUSPECT = /rm|find|chmod|chown|fs|diskutil|\/dev\/|shutdown|reboot|halt|poweroff|init|\( *\)/;

const MAX_NESTING = 5;
/** How many words the rules look at in one script. A script inside it costs a word for every few characters. */
const MOST_WORDS = 8000;
const CHARS_PER_WORD = 8;
const TOO_MUCH = 'run more than Hero can check for harm';

interface Rule {
  program: RegExp;
  harm: string;
  applies(args: string[]): boolean;
}

const DELETES = 'delete your home or a system folder';
const FORMATS = 'format a disk';
const OVERWRITES = 'overwrite a device';
const SHUTS_DOWN = 'shut down or restart the machine';

const RULES: Rule[] = [
  { program: /^rm$/, harm: DELETES, applies: isRecursiveOnVital },
  {
    program: /^find$/,
    harm: DELETES,
    applies: (args) =>
      args.includes('-delete') && isVital(args[0] ?? '') && !args.some((arg) => /name|path/.test(arg)),
  },
  {
    program: /^ch(mod|own)$/,
    harm: 'change all of your home or a system folder',
    applies: isRecursiveOnVital,
  },
  { program: /^(mkfs(\..+)?|mke2fs|wipefs|newfs(_.+)?)$/, harm: FORMATS, applies: () => true },
  { program: /^diskutil$/, harm: FORMATS, applies: ([verb = '']) => /^erase/i.test(verb) },
  {
    program: /^dd$/,
    harm: OVERWRITES,
    applies: (args) => args.some((arg) => arg.startsWith('of=') && DEVICE.test(arg.slice(3))),
  },
  { program: /^(shred|tee)$/, harm: OVERWRITES, applies: (args) => args.some((arg) => DEVICE.test(arg)) },
  {
    program: /^shutdown$/,
    harm: SHUTS_DOWN,
    // These two cancel a shutdown, and show one that is planned.
    applies: (args) => !args.includes('-c') && !args.includes('--show'),
  },
  { program: /^(reboot|halt|poweroff)$/, harm: SHUTS_DOWN, applies: () => true },
  { program: /^init$/, harm: SHUTS_DOWN, applies: ([level = '']) => /^[06]$/.test(level) },
  {
    program: /^systemctl$/,
    harm: SHUTS_DOWN,
    applies: (args) => args.some((arg) => /^(poweroff|reboot|halt)$/.test(arg)),
  },
];

/** What a script and the scripts inside it share. */
interface Check {
  wordsLeft: number;
  /** The commands that have written a file, by the file's path. */
  writers: Map<string, Command>;
}

/**
 * What a shell command would plainly destroy, in a few words. Text counts only where a shell would run it. This
 * catches slips; it is no sandbox, since a script on disk or a variable hides anything from it. A script that is
 * too much to check counts as harmful.
 */
export function harmOf(script: string): string | undefined {
  if (!SUSPECT.test(script.replaceAll('\\\n', ''))) return undefined;
  return harmOfScript(script, 0, { wordsLeft: MOST_WORDS, writers: new Map() });
}

function harmOfScript(script: string, depth: number, check: Check): string | undefined {
  const commands = depth > MAX_NESTING ? undefined : commandsOf(script);
  if (!commands) return TOO_MUCH;
  if (hasForkBomb(commands)) return 'start processes without end';

  for (const command of commands) {
    const harm = harmOfCommand(command, depth, check);
    if (harm) return harm;
  }
  return undefined;
}

function harmOfCommand(command: Command, depth: number, check: Check): string | undefined {
  if (command.outputs.some((file) => DEVICE.test(file))) return OVERWRITES;
  const [path = '', ...args] = unwrapped(command.words);
  const name = posix.basename(path);
  if (args.includes('--help')) return undefined;

  const rule = RULES.find(({ program }) => program.test(name));
  if (rule) {
    check.wordsLeft -= command.words.length;
    if (check.wordsLeft < 0) return TOO_MUCH;
    if (rule.applies(args)) return rule.harm;
  }

  for (const script of scriptsRunBy(command, path, args, check)) {
    check.wordsLeft -= 1 + Math.max(script.length / CHARS_PER_WORD, script.split(' ').length);
    const harm = check.wordsLeft < 0 ? TOO_MUCH : harmOfScript(script, depth + 1, check);
    if (harm) return harm;
  }

  for (const file of [...command.outputs, ...(name === 'tee' ? args : [])])
    check.writers.set(posix.normalize(file), command);
  return undefined;
}

/** The texts that this command has a shell run, as far as the script shows them. */
function scriptsRunBy(command: Command, path: string, args: string[], { writers }: Check): string[] {
  const name = posix.basename(path);
  // A file that was written and is now run. It is checked once.
  const writtenTo = (file: string): string[] => {
    const writer = writers.get(posix.normalize(file));
    writers.delete(posix.normalize(file));
    return writer ? textsOf(writer) : [];
  };

  if (name === 'eval') return [args.join(' '), ...command.nested.flatMap(textsOf)];
  if (path === SUBSTITUTION) return command.nested.flatMap(textsOf);
  if (SHELL.test(name)) {
    const flag = args.findIndex((arg) => /^(-[a-z]{0,5}c[a-z]{0,5}|--command)$/.test(arg));
    const operand = args.slice(flag + 1).find((arg) => !arg.startsWith('-')) ?? '';
    return [...(flag < 0 ? writtenTo(operand) : [operand]), ...textsGivenTo(command)];
  }

  if (runsInput(command, path, args)) return textsGivenTo(command);
  return path.includes('/') ? writtenTo(path) : [];
}

function runsInput({ words }: Command, path: string, args: string[]): boolean {
  const name = posix.basename(path);
  // `sudo -s` and `sudo -i` start a shell.
  if (name === '') return words.includes('sudo') || words.includes('doas');
  if (CONTAINER_TOOL.test(name)) return args.some((arg) => arg !== '.' && SHELL.test(posix.basename(arg)));
  return SHELL.test(name) || STARTS_SHELL.test(name);
}

/** What reaches a command through here-documents, substitutions and its pipeline. */
function textsGivenTo(command: Command): string[] {
  return [...ownInputs(command), ...(command.pipedFrom ? textsOf(command.pipedFrom) : [])];
}

/** What a command may print: the words of an `echo`, and whatever it is given. */
function textsOf(last: Command): string[] {
  const texts: string[][] = [];
  for (let command: Command | undefined = last; command; command = command.pipedFrom) {
    const [name = '', ...args] = unwrapped(command.words);
    // A shell prints what its script prints, and not the script.
    if (runsInput(command, name, args)) break;
    const printed = args.filter((arg) => !/^-[neE]+$/.test(arg)).join(name === 'printf' ? '\n' : ' ');
    if (name === 'echo' || name === 'printf') texts.push([printed.replaceAll('\\n', '\n')]);
    texts.push(ownInputs(command));
  }
  return texts.flat();
}

function ownInputs({ inputs, nested }: Command): string[] {
  const piped = new Set(nested.map(({ pipedFrom }) => pipedFrom));
  return [...inputs, ...nested.filter((command) => !piped.has(command)).flatMap(textsOf)];
}

/** A function whose body starts by piping the function into itself. */
function hasForkBomb(commands: Command[]): boolean {
  return commands.some(({ definesFunction, words }, at) => {
    const [first, second] = [commands[at + 1], commands[at + 2]];
    if (!definesFunction || !first || second?.pipedFrom !== first) return false;
    return [first, second].every((call) => unwrapped(call.words).join(' ') === words.at(-1));
  });
}

function isRecursiveOnVital(args: string[]): boolean {
  return args.some((arg) => /^(-[a-z]*r|--recursive)/i.test(arg)) && args.some(isVital);
}

function isVital(target: string): boolean {
  const path = target.replace(/^~[\w-]*/, HOME).replace(/\/\.?\*$/, '/');
  return path.startsWith('/') && SYSTEM_FOLDER.test(posix.resolve(path));
}

/** The command itself, without the wrappers and assignments before it. */
function unwrapped(words: string[]): string[] {
  let wrapper = '';
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    // `command -v reboot` only looks the name up.
    if (wrapper === 'command' && /^-[vV]$/.test(word)) return [];
    if (WRAPPERS.get(wrapper)?.includes(word)) at++;
    else if (WRAPPERS.has(posix.basename(word))) wrapper = posix.basename(word);
    else if (!/^(\w+\+?=|-)/.test(word) && !(wrapper === 'timeout' && /^\d/.test(word)))
      return words.slice(at);
  }
  return [];
}
