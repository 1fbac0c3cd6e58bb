import { fileURLToPath } from 'node:url';

export const SERVER_NAME = 'hero';

/** How a harness starts the bridge. Both paths are absolute, because a harness may not share the user's PATH. */
export function bridgeEntry(socketPath: string): { command: string; args: string[] } {
  const program = fileURLToPath(new URL('../../bin/hero.js', import.meta.url));
  return { command: process.execPath, args: [program, 'mcp', '--socket', socketPath] };
}
