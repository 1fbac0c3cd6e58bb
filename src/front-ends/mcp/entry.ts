import { HERO_COMMAND } from '../../config/installation.js';
import { MAX_WAIT_SECONDS } from '../../policy/bridge.js';
import { TIMEOUT_MS } from '../control/client.js';

export const SERVER_NAME = 'hero';

/** How a harness starts the bridge. */
export function bridgeEntry(socketPath: string): { command: string; args: string[] } {
  const [command, script] = HERO_COMMAND;
  return { command, args: [script, 'mcp', '--socket', socketPath] };
}

/** The bridge for one launch of one session. Its arguments name the token's file, and never hold the token. */
export function launchEntry(
  socketPath: string,
  tokenFile: string,
): { name: string; command: string; args: string[]; callSeconds: number } {
  const { command, args } = bridgeEntry(socketPath);
  return {
    name: SERVER_NAME,
    command,
    args: [...args, '--token-file', tokenFile],
    callSeconds: MAX_WAIT_SECONDS + TIMEOUT_MS / 1000,
  };
}
