import { MAX_WAIT_SECONDS } from '../commands/bridge/wait-for-output.js';
import { TIMEOUT_MS } from '../control/client.js';
import type { McpServer } from '../runtimes/bridge-offer.js';
import { bridgeEntry, SERVER_NAME } from './server-entry.js';

/** The bridge for one launch of one session. Its arguments name the token's file, and never hold the token. */
export function launchEntry(socketPath: string, tokenFile: string): McpServer {
  const { command, args } = bridgeEntry(socketPath);
  return {
    name: SERVER_NAME,
    command,
    args: [...args, '--token-file', tokenFile],
    callSeconds: MAX_WAIT_SECONDS + TIMEOUT_MS / 1000,
  };
}
