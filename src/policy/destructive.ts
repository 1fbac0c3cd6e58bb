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

/**
 * What a shell command would plainly destroy, in a few words. This catches slips; it is no wall, since a
 * script or a variable hides anything from it.
 */
export function harmOf(script: string, depth = 0): string | undefined {
  if (/:\s*\(\s*\)\s*\{\s*:\s*\|\s*:\s*&/.test(script)) return 'start processes without end';
  for (const words of simpleCommands(script)) {
    const harm = harmOfCommand(words, depth);
    if (harm) return harm;
  }
  return undefined;
}

function harmOfCommand(words: string[], depth: number): string | undefined {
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
    return harmOf(args.filter((arg) => !/^-\w*c$/.test(arg)).join(' '), depth + 1);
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
function simpleCommands(script: string): string[][] {
  return script
    .replaceAll('\\\n', '')
    .split(/[\n`]/)
    .filter((line) => SUSPECT.test(line))
    .flatMap((line) => {
      const commands: string[][] = [[]];
      for (const token of tokensOf(line)) {
        if (typeof token === 'string') commands.at(-1)?.push(token);
        else if ('pattern' in token) commands.at(-1)?.push(token.pattern);
        else if ('op' in token && token.op.startsWith('>')) commands.at(-1)?.push('>');
        else commands.push([]);
      }
      return commands;
    });
}

function tokensOf(line: string): ReturnType<typeof parse> {
  try {
    return parse(line, (name) => (name === 'HOME' ? HOME : `$${name}`));
  } catch {
    // It refuses some substitutions that shells accept.
    return line.split(/\s+/);
  }
}
