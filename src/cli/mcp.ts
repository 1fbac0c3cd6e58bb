import type { Command } from 'commander';
import { BRIDGE_TOOLS } from '../engine/bridge/tools.js';

export function registerMcp(program: Command): void {
  program
    .command('mcp')
    .description("Serve the MCP bridge on stdin and stdout. An agent's harness runs this")
    .requiredOption('--socket <path>', "the daemon's socket, and the only one that it tries")
    .option(
      '--token-file <path>',
      "the session's proof of identity. Hero gives it to the agents that it starts",
    )
    .action(async ({ socket, tokenFile }: { socket: string; tokenFile?: string }) => {
      const { serveBridge } = await import('../front-ends/mcp/server.js');
      await serveBridge({ socket, tokenFile, version: program.version() ?? '', tools: BRIDGE_TOOLS });
    });
}
