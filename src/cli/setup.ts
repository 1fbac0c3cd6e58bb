import type { Command } from 'commander';
import type { SetupFlags } from '../install/setup/run.js';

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
