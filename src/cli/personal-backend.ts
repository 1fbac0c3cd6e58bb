import type { Command } from 'commander';

export function registerPersonalBackend(program: Command): void {
  program
    .command('personal-backend')
    .description('Serve your own Slack account over MCP, with SLACK_USER_TOKEN. The daemon runs this')
    .action(async () => {
      const { servePersonalBackend } = await import('../front-ends/personal/backend/server.js');
      await servePersonalBackend(process.env, program.version() ?? '');
    });
}
