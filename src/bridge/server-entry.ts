import { fileURLToPath } from 'node:url';

export const SERVER_NAME = 'hero';

/**
 * The variables that a harness must pass on to a globally installed entry. There are none: a bridge that
 * was given no token finds its session by the processes above it.
 */
export const FORWARDED_VARIABLES: readonly string[] = [];

/** How a harness starts the bridge. Both paths are absolute, because a harness may not share the user's PATH. */
export function bridgeEntry(socketPath: string): { command: string; args: string[] } {
  const program = fileURLToPath(new URL('../../bin/hero.js', import.meta.url));
  return { command: process.execPath, args: [program, 'mcp', '--socket', socketPath] };
}
