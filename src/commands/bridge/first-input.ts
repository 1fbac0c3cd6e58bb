import { realpath, stat } from 'node:fs/promises';
import { relative, resolve, sep } from 'node:path';
import { HeroError } from '../../domain/errors.js';
import type { Session } from '../../domain/session.js';
import { shellWord } from '../../tmux/quoting.js';

/**
 * A worker's first input, which takes it to its folder. It is launched in the workspace itself: walls drawn
 * around a folder such as `.git/hooks` would open it, and an agent would load settings that its parent wrote there.
 */
export async function firstInput(
  workspace: string,
  folder: string | undefined,
  reads: Session['reads'],
  text: string,
): Promise<string> {
  const inner = folder === undefined ? '' : await innerPath(workspace, folder);
  if (inner === '') return text;
  if (reads === 'prose') return `Work in the folder ${JSON.stringify(inner)}.\n\n${text}`;
  return `cd ${shellWord(`./${inner}`)} && ${/[;&|#\n]/.test(text) ? `{\n${text}\n}` : text}`;
}

async function innerPath(workspace: string, folder: string): Promise<string> {
  const real = await realpath(resolve(workspace, folder)).catch(() => undefined);
  const inner = real && relative(workspace, real);
  // One answer for all three, so that it says nothing about what lies outside.
  if (!real || inner === undefined || inner.split(sep)[0] === '..' || !(await stat(real)).isDirectory()) {
    throw new HeroError('not_allowed', `\`cwd\` must be a folder that exists inside \`${workspace}\`.`);
  }
  return inner;
}
