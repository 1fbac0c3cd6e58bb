import { type Definition, PASS_MINUTES } from './definition.js';

/** The longest command that the common crons take. */
export const CRON_COMMAND_CHARS = 998;

/** Cron keeps nothing running, so the line starts the daemon when the pass finds it down. */
export function cronLine({ cwd, command, env }: Definition): string {
  const exports = Object.entries(env).map(([name, value]) => `${name}=${quoted(value)}`);
  const log = '"$HERO_HOME/service.log"';
  const script = [
    `cd ${quoted(cwd)} || exit`,
    `export ${exports.join(' ')}`,
    `set -- ${command.map(quoted).join(' ')}`,
    `"$@" supervise >/dev/null 2>>${log} || "$@" serve >>${log} 2>&1 &`,
  ];
  return `*/${PASS_MINUTES} * * * * ${script.join('; ')}`;
}

/**
 * Cron ends a command at a bare `%`, and crons differ on a backslash before another or before `\%`. Outside the
 * quotes, `\%` means the same to the shell whether or not cron has removed the backslash.
 */
function quoted(text: string): string {
  return `'${text.replace(/['%\\]/g, (mark) => (mark === '\\' ? `\\''` : `'\\${mark}'`))}'`;
}
