import type { Command } from 'commander';
import { heroPaths } from '../config/paths.js';
import { HeroError } from '../domain/errors.js';
import type { Outcome } from '../install/integrate/integration.js';

const ACTIONS = {
  install: "Add Hero's MCP server to a harness's own settings",
  remove: "Take Hero's entry out again, and nothing else",
  status: 'Say whether it is installed',
};

export function registerIntegrate(program: Command): void {
  const integrate = program
    .command('integrate')
    .description("Offer Hero's MCP bridge to agents that you start yourself");
  for (const action of ['install', 'remove', 'status'] as const) {
    integrate
      .command(action)
      .description(ACTIONS[action])
      .argument('<harness>', 'claude, codex, cursor or opencode')
      .option('--json', 'print JSON')
      .action((harness: string, { json }: { json?: boolean }) => run(action, harness.toLowerCase(), json));
  }
}

async function run(action: keyof typeof ACTIONS, name: string, json: boolean | undefined): Promise<void> {
  const { bridgeEntry, SERVER_NAME } = await import('../front-ends/mcp/entry.js');
  const { HARNESSES } = await import('../install/integrate/harnesses.js');
  const { Integration } = await import('../install/integrate/integration.js');
  const harness = Object.hasOwn(HARNESSES, name) ? HARNESSES[name] : undefined;
  if (!harness) {
    throw new HeroError(
      'invalid_input',
      `There is no harness \`${name}\`. Choose from ${Object.keys(HARNESSES).join(', ')}.`,
    );
  }

  const launch = bridgeEntry(heroPaths(process.env).controlSocket);
  const outcome = await new Integration(harness, SERVER_NAME, launch, process.env)[action]();
  const off =
    outcome.disabledIn.length > 0
      ? ` You have disabled it for ${outcome.disabledIn.join(', ')}, and it stays so there.`
      : '';
  const message = inWords(outcome, name) + (outcome.state === 'absent' ? '' : off);
  console.log(json ? JSON.stringify({ harness: name, ...outcome, message }, null, 2) : message);
  if (action === 'install' && outcome.state === 'foreign') process.exitCode = 1;
}

function inWords({ file, state, changed }: Outcome, harness: string): string {
  switch (state) {
    case 'absent':
      return changed
        ? `Removed Hero's entry from ${file}.`
        : `Not installed: ${file} has no entry of Hero's.`;
    case 'installed':
      return changed
        ? `Installed in ${file}. New ${harness} sessions get it.`
        : `Already installed in ${file}.`;
    case 'outdated':
      return `Installed in ${file}, for another path or HERO_HOME. \`hero integrate install ${harness}\` updates it.`;
    case 'disabled':
      return `The entry \`hero\` in ${file} is disabled, and stays so. Enable it there to use the bridge.`;
    case 'foreign':
      return `${file} has another server named \`hero\`, which was left alone. Rename that one to install Hero's.`;
  }
}
