import { HERO_COMMAND } from '../config/installation.js';

export const SERVER_NAME = 'hero';

/** How a harness starts the bridge. */
export function bridgeEntry(socketPath: string): { command: string; args: string[] } {
  const [command, script] = HERO_COMMAND;
  return { command, args: [script, 'mcp', '--socket', socketPath] };
}
