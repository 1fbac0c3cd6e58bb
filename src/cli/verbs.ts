import { type Command, Option } from 'commander';
import { z } from 'zod';
import type { VerbTraits } from '../api/verbs.js';
import { fieldOf } from '../api/verbs.js';
import { heroPaths } from '../config/paths.js';
import { HeroError } from '../domain/errors.js';
import { VERBS } from '../engine/commands/catalogue.js';
import { isOffered } from '../engine/commands/command.js';
import { connectEngine } from '../front-ends/control/client.js';
import { DASHBOARD_VERB } from '../front-ends/dashboard/verbs.js';
import { ask, printReply } from './ask.js';
import { attach } from './attach.js';
import { queuedInput, waitFor } from './wait.js';

const startedSession = z.object({ id: z.string() });

/** Offers the daemon's verbs as commands, apart from those that the CLI has already defined in its own way. */
export function registerVerbs(program: Command): void {
  const taken = new Set(program.commands.map((command) => command.name()));
  for (const verb of [...VERBS, { ...DASHBOARD_VERB, onSession: false }]) {
    if (!verb.hidden && isOffered(verb, 'cli') && !taken.has(verb.name)) register(program, verb);
  }
}

function register(program: Command, verb: VerbTraits & { onSession: boolean }): void {
  const command = program.command(verb.name).description(verb.summary).option('--json', 'print JSON');
  const words = [...(verb.onSession ? ['<session>'] : []), ...(verb.words ?? [])];
  for (const word of words) command.argument(word);
  const options = Object.entries(verb.flags ?? {}).map(
    ([name, { value, help }]) => new Option(value ? `--${name} <${value}>` : `--${name}`, help),
  );
  for (const option of options) command.addOption(option);
  if (verb.name === 'send') command.option('--wait', "print that turn's output, and exit with its code");
  if (verb.name === 'start') command.option('--attach', 'open its terminal here, and its thread in Slack');

  command.action(async () => {
    const { json, wait, attach: attaches } = command.opts();
    const flags = options.map((option) => [option.name(), command.getOptionValue(option.attributeName())]);
    const values = words.map((word, index) => [
      fieldOf(word),
      [command.processedArgs[index]].flat().join(' '),
    ]);
    if (attaches && !process.stdin.isTTY) {
      throw new HeroError('invalid_input', '`--attach` needs a terminal, so nothing was started.');
    }
    const reply = await ask(verb.name, {
      ...Object.fromEntries(values.filter(([, value]) => value)),
      ...Object.fromEntries(flags),
      ...(verb.name === 'start' && { folder: process.cwd(), attach: attaches }),
    });
    if (wait)
      process.exitCode = await waitFor(
        connectEngine(heroPaths(process.env).controlSocket),
        queuedInput.parse(reply.data),
        json,
      );
    else printReply(reply, json);
    if (attaches) await attach(startedSession.parse(reply.data).id);
  });
}
