import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { HERO_BIN } from '../support/hero.js';

/** The SDK's own client on a real `hero mcp`. The caller closes it. */
export async function openBridge(socket: string, { args = [], env = {} } = {}) {
  const client = new Client({ name: 'test', version: '1' });
  const command = { command: process.execPath, args: [HERO_BIN, 'mcp', '--socket', socket, ...args], env };
  await client.connect(new StdioClientTransport(command));

  /** The result, or `{ error }`. */
  const call = async (name, input = {}) => {
    const result = await client.callTool({ name, arguments: input }, undefined, { timeout: 120_000 });
    if (Boolean(result.isError) !== (typeof result.structuredContent.error === 'object')) {
      throw new Error(`isError disagrees with ${JSON.stringify(result)}`);
    }
    return result.structuredContent;
  };
  return {
    client,
    call,
    close: () => client.close(),
    async start(input) {
      const started = await call('tmux_start_session', input);
      if (started.error) throw new Error(started.error.message);
      return started.session;
    },
    wait: (session, input = {}) => call('wait_for_output', { session, timeout_seconds: 90, ...input }),
  };
}
