import { execFile } from 'node:child_process';
import { programCommand } from '../../config/installation.js';
import { HeroError } from '../../domain/errors.js';

const TIMEOUT_MS = 300_000;

export interface Placement {
  /** From the folder. */
  path: string;
  /** The file or link to copy there, out of any session's reach. Without one, the path is removed. */
  source?: string;
}

/** Writes in a folder that a session can write in too, and never through a link. `folder` is a real path. */
export async function placeFiles(folder: string, placements: Placement[]): Promise<void> {
  const stray = placements.find(({ path }) => /(^|\/)(\.git|\.\.|)(\/|$)/i.test(path));
  if (stray) throw new HeroError('not_allowed', `Hero writes no file named \`${stray.path}\`.`);
  if (placements.length === 0) return;

  const [node = '', ...args] = programCommand('host/files/move-in.js');
  await new Promise<void>((resolve, reject) => {
    const child = execFile(
      node,
      [...args, folder],
      { env: {}, timeout: TIMEOUT_MS },
      (cause, _output, why) => {
        if (!cause) return resolve();
        const text = `Hero could not write all the files in \`${folder}\` (${why.trim() || cause.message}). Fix that, and try again.`;
        reject(new HeroError('unavailable', text, { cause }));
      },
    );
    child.stdin?.on('error', () => {}).end(JSON.stringify(placements));
  });
}
