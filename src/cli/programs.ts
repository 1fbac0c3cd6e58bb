import { once } from 'node:events';
import type { Command } from 'commander';
import { BRIDGE_TOOLS } from '../engine/bridge/tools.js';
import type { SetupFlags } from '../install/setup/run.js';

/** A stop that takes longer is cut short. Nothing is lost by that. */
const STOP_DEADLINE_MS = 15_000;

export function registerServe(program: Command): void {
  program
    .command('serve')
    .description('Run the daemon in the foreground')
    .action(async () => {
      const signal = Promise.race(['SIGTERM', 'SIGINT', 'SIGHUP'].map((name) => once(process, name)));
      // Node ignores this signal, until write-file-atomic's exit hook makes it fatal. A write should only fail.
      process.on('SIGXFSZ', () => undefined);
      const { startDaemon } = await import('../daemon.js');
      const daemon = await startDaemon({ env: process.env, cwd: process.cwd() });
      process.on('unhandledRejection', (error) =>
        daemon.log.error({ err: error }, 'A background task failed'),
      );

      await Promise.race([signal, daemon.damage.then((error) => Promise.reject(error))]);
      daemon.log.info('Stopping. The sessions keep running.');
      setTimeout(() => process.exit(1), STOP_DEADLINE_MS);
      await daemon.stop();
      process.exit(0);
    });
}

export function registerSetup(program: Command): void {
  program
    .command('setup')
    .description('connect a Slack app, choose who may use Hero and where, and save it in .env')
    .option('--bot-token <token>', 'the Bot User OAuth Token (xoxb-…); also read from SLACK_BOT_TOKEN')
    .option('--app-token <token>', 'the app-level token (xapp-…); also read from SLACK_APP_TOKEN')
    .option('--users <ids>', 'Slack member ids that may use Hero, comma-separated')
    .option('--admins <ids>', 'those that may act on any session (default: the first user)')
    .option('--repos <list>', 'folders that sessions may work in: name=path,name=path')
    .option('--home', "write the .env in HERO_HOME, not the working folder's")
    .option('--no-check', 'save the tokens without asking Slack about them')
    .option('--no-slack', 'set up the repos only')
    .option('--link', 'print the link that creates the Slack app, and do nothing else')
    .option('-y, --yes', 'ask nothing: use the flags and what is already set')
    .action(async (flags: SetupFlags) => {
      const { runSetup } = await import('../install/setup/run.js');
      await runSetup(flags, process.env, process.cwd());
    });
}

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

export function registerPersonalBackend(program: Command): void {
  program
    .command('personal-backend')
    .description('Serve your own Slack account over MCP, with SLACK_USER_TOKEN. The daemon runs this')
    .action(async () => {
      const { servePersonalBackend } = await import('../front-ends/personal/backend/server.js');
      await servePersonalBackend(process.env, program.version() ?? '');
    });
}
