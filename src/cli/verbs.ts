import { type Command, Option } from 'commander';
import { HeroError } from '../domain/errors.js';
import { ask, printReply } from './ask.js';
import { CLI_VERBS, type CliVerb } from './verb-list.js';

/** Offers the daemon's verbs as commands. */
export function registerVerbs(program: Command): void {
  for (const verb of CLI_VERBS) register(program, verb);
}

function register(program: Command, verb: CliVerb): void {
  const command = program.command(verb.name).description(verb.summary).option('--json', 'print JSON');
  for (const { word } of verb.words) command.argument(word);
  if (verb.usage) command.usage(`[options] ${verb.usage}`);
  const options = Object.entries(verb.flags ?? {}).map(
    ([name, { value, help }]) => new Option(value ? `--${name} <${value}>` : `--${name}`, help),
  );
  for (const option of options) command.addOption(option);
  if (verb.proposes) command.option('--yes', 'go ahead with what its card shows, without asking');
  if (verb.name === 'send') command.option('--wait', "print that turn's output, and exit with its code");
  if (verb.name === 'start') command.option('--attach', 'open its terminal here, and its thread in Slack');

  command.action(async () => {
    const { json, yes, wait, attach: attaches } = command.opts();
    const flags = options.map((option) => [option.name(), command.getOptionValue(option.attributeName())]);
    const values = verb.words.map(({ field }, index) => {
      const given: string[] = [command.processedArgs[index]].flat();
      return [field, (verb.usage ? withQuotes(given) : given).join(' ')];
    });
    if (attaches && !process.stdin.isTTY) {
      throw new HeroError('invalid_input', '`--attach` needs a terminal, so nothing was started.');
    }
    const reply = await ask(
      verb.name,
      {
        ...Object.fromEntries(values.filter(([, value]) => value)),
        ...Object.fromEntries(flags),
        ...(verb.name === 'start' && { folder: process.cwd(), attach: attaches }),
      },
      verb.longestSeconds && verb.longestSeconds * 1000,
    );
    if (wait) process.exitCode = await (await import('./wait.js')).waitFor(reply, json);
    else if (reply.proposal)
      await (await import('./proposals.js')).offerCard(reply.proposal, reply, { json, yes });
    else printReply(reply, json);
    if (attaches) await (await import('./terminal.js')).attach(Object(reply.data).id);
  });
}

/** The user's shell has taken the quotes off the one argument that needs them: the first of several words, or a macro of cron. */
function withQuotes(args: string[]): string[] {
  const at = args.slice(0, -1).findIndex((arg) => /\s|^@|^(hourly|noon|midnight)$|^\d/.test(arg));
  return args.map((arg, index) => (index === at ? `"${arg}"` : arg));
}
