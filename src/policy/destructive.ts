import { posix } from 'node:path';
import { parse } from 'shell-quote';

/** Programs that run the command which follows them. */
const WRAPPERS = new Set([
  'sudo',
  'doas',
  'env',
  'command',
  'exec',
  'nohup',
  'nice',
  'time',
  'then',
  'do',
  'else',
  '{',
  '!',
]);
const SHELLS = new Set(['sh', 'bash', 'zsh', 'dash', 'eval']);
const SYSTEM_FOLDER =
  /^\/(bin|boot|dev|etc|home(\/[^/]+)?|lib\w*|opt|root|sbin|srv|usr|var|Applications|Library|System|Users(\/[^/]+)?)?$/;
const DEVICE = /^\/dev\/(?!null$|zero$|std(out|err)$|tty|pts\/|fd\/|shm\/|tcp\/|udp\/)/;
/** Parsing a line is costly, and one with none of these words cannot match a rule. */
const SUSPECT = /rm|find|chmod|chown|fs|diskutil|\/dev\/|shutdown|reboot|halt|poweroff|init/;
const MAX_NESTING = 3;
/** Stands for any home folder. */
const HOME = '/home/user';
/** Every other variable stands for itself. Given a function for this, shell-quote takes twice as long. */
const VARIABLES = new Proxy({}, { get: (_none, name) => (name === 'HOME' ? HOME : `$${String(name)}`) });
/** How much of one script is parsed, nested scripts included. See `tokenEstimate`. */
const MOST_TOKENS = 8000;
const TOKENS_PER_LINE = 5;

interface Allowance {
  tokens: number;
}

/**
 * What a shell command would plainly destroy, in a few words. This catches slips; it is no sandbox, since a
 * script or a variable hides anything from it. A script that is too much to parse counts as harmful.
 */
export function harmOf(script: string): string | undefined {
  return harmOfScript(script, 0, { tokens: MOST_TOKENS });
}

function harmOfScript(script: string, depth: number, allowance: Allowance): string | undefined {
  if (/:\s*\(\s*\)\s*\{\s*:\s*\|\s*:\s*&/.test(script)) return 'start processes without end';
  for (const line of script.replaceAll('\\\n', '').split(/[\n`]+/)) {
    if (!SUSPECT.test(line)) continue;
    allowance.tokens -= tokenEstimate(line);
    if (allowance.tokens < 0) return 'run more than Hero can check for harm';
    for (const words of simpleCommands(line)) {
      const harm = harmOfCommand(words, depth, allowance);
      if (harm) return harm;
    }
  }
  return undefined;
}

/** What parsing a line costs. For each quote that is never closed, shell-quote reads on to the end. */
function tokenEstimate(line: string): number {
  const quotes = line.match(/["']/g)?.length ?? 0;
  return TOKENS_PER_LINE + line.split(/[\s;&|()<>$]/).length + (line.length * (1 + quotes / 100)) / 8;
}

function harmOfCommand(words: string[], depth: number, allowance: Allowance): string | undefined {
  if (words.some((word, at) => words[at - 1] === '>' && DEVICE.test(word))) return 'overwrite a device';
  const [path = '', ...args] = unwrapped(words);
  const name = posix.basename(path);
  const recursive = args.some((arg) => /^(-[a-z]*r|--recursive)/i.test(arg) && !/^--(?!recursive)/.test(arg));
  if (args.includes('--help')) return undefined;

  if (name === 'rm' && recursive && args.some(isVital)) return 'delete your home or a system folder';
  if (
    name === 'find' &&
    args.includes('-delete') &&
    isVital(args[0] ?? '') &&
    !args.some((arg) => /name|path/.test(arg))
  ) {
    return 'delete your home or a system folder';
  }
  if (/^ch(mod|own)$/.test(name) && recursive && args.some(isVital))
    return 'change all of your home or a system folder';
  if (/^(mkfs(\..+)?|mke2fs|wipefs|newfs(_.+)?)$/.test(name)) return 'format a disk';
  if (name === 'diskutil' && /^erase/i.test(args[0] ?? '')) return 'format a disk';
  if (name === 'dd' && args.some((arg) => arg.startsWith('of=') && DEVICE.test(arg.slice(3))))
    return 'overwrite a device';
  if (name === 'shred' && args.some((arg) => DEVICE.test(arg))) return 'overwrite a device';
  if (shutsDown(name, args)) return 'shut down or restart the machine';
  if (SHELLS.has(name) && depth < MAX_NESTING) {
    return harmOfScript(args.filter((arg) => !/^-\w*c$/.test(arg)).join(' '), depth + 1, allowance);
  }
  return undefined;
}

function shutsDown(name: string, args: string[]): boolean {
  if (name === 'systemctl') return args.some((arg) => /^(poweroff|reboot|halt)$/.test(arg));
  return /^(shutdown|reboot|halt|poweroff)$/.test(name) || (name === 'init' && /^[06]$/.test(args[0] ?? ''));
}

function isVital(target: string): boolean {
  const path = target.replace(/^~[\w-]*/, HOME).replace(/\/\.?\*$/, '/');
  return path.startsWith('/') && SYSTEM_FOLDER.test(posix.resolve(path));
}

function unwrapped(words: string[]): string[] {
  let at = 0;
  for (let word = words[0]; word !== undefined; word = words[++at]) {
    if (/^-[ugn]$/.test(word)) at++;
    else if (!WRAPPERS.has(posix.basename(word)) && !/^(\w+=|-)/.test(word)) break;
  }
  return words.slice(at);
}

/** The words of each command, with quotes removed and redirections as `>`. */
function simpleCommands(line: string): string[][] {
  const commands: string[][] = [[]];
  for (const token of tokensOf(line)) {
    if (typeof token === 'string') commands.at(-1)?.push(token);
    else if ('pattern' in token) commands.at(-1)?.push(token.pattern);
    else if ('op' in token && token.op.startsWith('>')) commands.at(-1)?.push('>');
    else commands.push([]);
  }
  return commands.filter((words) => words.length > 0);
}

function tokensOf(line: string): ReturnType<typeof parse> {
  try {
    return parse(line, VARIABLES);
  } catch {
    // It refuses some substitutions that shells accept.
    return line.split(/\s+/);
  }
}
