import { stat } from 'node:fs/promises';
import { HeroError } from '../../domain/errors.js';
import type { PaneSpec } from './panes.js';
import { shellWord } from './quoting.js';

/** A shell can export no other name. */
const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

/** The script that becomes the program. It holds secrets, so it first removes itself. */
export async function startScript({ argv, cwd, env }: PaneSpec): Promise<string> {
  const folder = await stat(cwd).catch(() => undefined);
  if (!folder?.isDirectory()) {
    throw new HeroError('not_found', `The folder ${cwd} does not exist. Restore it, or start a new session.`);
  }
  if (argv.length === 0 || [...argv, ...Object.values(env)].some((text) => text.includes('\0'))) {
    throw new HeroError(
      'invalid_input',
      'A program needs a name, and no NUL in its arguments or environment.',
    );
  }

  const exports = Object.entries(env)
    .filter(([name]) => VARIABLE_NAME.test(name) && name !== 'TERM')
    // `command` keeps a name that the shell holds read-only from ending the script.
    .map(([name, value]) => `command export ${shellWord(`${name}=${value}`)}`);

  return [
    'command -p rm -f "$0"',
    `cd ${shellWord(cwd)} || exit 126`,
    'unset PWD OLDPWD SHLVL',
    ...exports,
    `exec ${argv.map(shellWord).join(' ')}\n`,
  ].join('\n');
}
