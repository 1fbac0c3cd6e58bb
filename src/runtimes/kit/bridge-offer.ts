import { z } from 'zod';

export interface McpServer {
  name: string;
  command: string;
  args: string[];
  /** The longest that one of its calls takes. */
  callSeconds: number;
}

/** Hero's MCP bridge, for a runtime to add to one launch. */
export interface BridgeOffer extends McpServer {
  /** Tells the thread, once, why the launch goes without it. */
  decline(why: string): void;
}

/** What one of the user's own files says about the bridge's name. */
export interface UserEntry {
  file: string;
  entry: unknown;
  disabled: boolean;
}

const commandSchema = z.object({ command: z.string(), args: z.array(z.string()) });

/** Whether the launch may add the bridge. A disabled entry of that name wins, and so does another server's. */
export function mayAdd(offer: BridgeOffer, entries: UserEntry[]): boolean {
  for (const { file, entry, disabled } of entries) {
    const what = `the MCP server \`${offer.name}\` in \`${file}\``;
    const then = 'then `!stop` and `!resume`.';
    if (disabled) offer.decline(`${what} is disabled. To get the bridge, enable it, ${then}`);
    else if (entry === undefined || runsBridge(entry)) continue;
    else offer.decline(`${what} is not Hero's, and stays in force. To get the bridge, rename it, ${then}`);
    return false;
  }
  return true;
}

function runsBridge(entry: unknown): boolean {
  const { command, args = [] } = commandSchema.safeParse(entry).data ?? {};
  return /(^|\/)hero(\.js)?\nmcp\n--socket\n/m.test([command, ...args].join('\n'));
}
