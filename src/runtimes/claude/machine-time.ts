import { stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Now, for comparison with Claude Code's timestamps. Like the time of a hook it is a file's, and not the daemon's. */
export async function machineTime(sessionDir: string): Promise<number> {
  const file = join(sessionDir, 'clock');
  await writeFile(file, '', { mode: 0o600 });
  return Math.floor((await stat(file)).mtimeMs);
}
