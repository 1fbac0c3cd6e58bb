import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const IS_MAC = process.platform === 'darwin';

/** In line mode the kernel drops whatever a line has beyond this, and tells nobody. */
export const LONGEST_LINE_BYTES = IS_MAC ? 1023 : 4095;

/** `keys`: the program reads each key itself, so a password prompt of that kind cannot be told from an editor. */
export type TtyMode = 'lines' | 'password' | 'keys';

/** How the program on a terminal reads. Whole lines with the echo off are how passwords are asked for. */
export async function ttyMode(tty: string): Promise<TtyMode> {
  const flags = (await settingsOf(tty)).split(/\s+/);
  if (flags.includes('-icanon')) return 'keys';
  return flags.includes('-echo') ? 'password' : 'lines';
}

/** The line editors of bash and zsh take Ctrl-V away from the terminal. A `read` of single keys does not. */
export async function isEditingLine(tty: string): Promise<boolean> {
  return /lnext = <undef>/.test(await settingsOf(tty));
}

async function settingsOf(tty: string): Promise<string> {
  const { stdout } = await promisify(execFile)('stty', [IS_MAC ? '-f' : '-F', tty, '-a'], {
    timeout: 10_000,
  });
  return stdout;
}
