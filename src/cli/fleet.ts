import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Command } from 'commander';
import { heroPaths } from '../config/paths.js';
import { HeroError } from '../domain/errors.js';

export function registerJoin(program: Command): void {
  program
    .command('join')
    .description("Join this machine to a hub, with a ticket from that hub's `hero fleet ticket <name>`")
    .argument('<ticket...>')
    .action(async (ticket: string[]) => {
      const { loadSettings } = await import('../config/load.js');
      const { joinHub } = await import('../fleet/member/join.js');
      const settings = await loadSettings({ env: process.env, cwd: process.cwd() });
      const { name } = await joinHub(ticket.join(''), settings);
      const repos = settings.repos.map((repo) => repo.name).join(', ');
      console.log(
        `Joined as ${name}. The hub's users can start sessions in ${repos}, up to the ${settings.fleet.widestProfile} profile.`,
      );
      console.log('Next: `hero serve`, or restart Hero if it runs. HERO_REPOS sets the repos.');
    });

  program
    .command('leave')
    .description('Forget the hub that this machine has joined')
    .action(async () => {
      const { membershipFile } = await import('../fleet/member/membership.js');
      const file = membershipFile(heroPaths(process.env));
      if (!existsSync(file)) throw new HeroError('wrong_state', 'This machine has joined no hub.');
      await rm(file);
      console.log('Left. Restart Hero if it runs, and on the hub run `hero fleet remove <name>`.');
    });
}
