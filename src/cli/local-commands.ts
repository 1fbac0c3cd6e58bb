// The commands that are no verbs of the daemon's. Each loads its heavy modules only when it runs.

import type { Command } from 'commander';
import { VERSION as version } from '../config/installation.js';
import type { SetupFlags } from '../install/setup/run.js';
import { registerAudit } from './audit.js';
import { endSetup, registerDoctor } from './doctor.js';
import { registerJoin } from './fleet.js';
import { registerIntegrate } from './integrate.js';
import { registerConfirm } from './proposals.js';
import { registerService } from './service.js';
import { registerSupervise } from './supervise.js';
import { registerAttach, registerTranscript } from './terminal.js';

export function registerLocalCommands(program: Command): void {
  program
    .command('setup')
    .description('connect a Slack app, choose who may use Hero and where, and save it in .env')
    .option('--bot-token <token>', 'the Bot User OAuth Token (xoxb-…); also read from SLACK_BOT_TOKEN')
    .option('--app-token <token>', 'the app-level token (xapp-…); also read from SLACK_APP_TOKEN')
    .option('--users <ids>', 'Slack member ids that may use Hero, comma-separated')
    .option('--admins <ids>', 'those that may act on any session (default: the first user)')
    .option('--repos <list>', 'folders that sessions may work in: name=path,name=path')
    .option('--registries', 'let sandboxed sessions reach the usual package registries')
    .option('--home', "write the .env in HERO_HOME, not the working folder's")
    .option('--no-check', 'save the tokens without asking Slack about them')
    .option('--no-slack', 'set up the repos only')
    .option('--link', 'print the link that creates the Slack app, and do nothing else')
    .option('-y, --yes', 'ask nothing: use the flags and what is already set')
    .action(async (flags: SetupFlags) => {
      const { runSetup } = await import('../install/setup/run.js');
      if (await runSetup(flags, process.env, process.cwd())) await endSetup();
    });

  registerDoctor(program);
  registerSupervise(program);
  registerService(program);
  registerJoin(program);
  registerAttach(program);
  registerConfirm(program);
  registerTranscript(program);
  registerAudit(program);
  registerIntegrate(program);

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
      const { BRIDGE_TOOLS } = await import('../engine/bridge/tools.js');
      await serveBridge({ socket, tokenFile, version, tools: BRIDGE_TOOLS });
    });

  program
    .command('personal-backend')
    .description('Serve your own Slack account over MCP, with SLACK_USER_TOKEN. The daemon runs this')
    .action(async () => {
      const { servePersonalBackend } = await import('../front-ends/personal/backend/server.js');
      await (await import('../config/proxy.js')).useProxies(process.env);
      await servePersonalBackend(process.env, version);
    });
}
