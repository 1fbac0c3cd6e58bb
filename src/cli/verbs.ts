import type { Command } from 'commander';
import { z } from 'zod';
import { COMMANDS } from '../commands/catalogue.js';
import { isOffered, type Command as Verb } from '../commands/command.js';
import { followPage } from '../commands/verbs/follow.js';
import { fieldOf } from '../commands/words.js';
import { HeroError } from '../domain/errors.js';
import { withoutControls } from '../domain/text.js';
import { ask, printReply } from './ask.js';
import { attach } from './attach.js';

const startedSession = z.object({ id: z.string() });
const queuedInput = z.object({ session: z.string(), input: z.number(), shown: z.string().optional() });

/** Offers the daemon's verbs as commands, apart from those that the CLI has already defined in its own way. */
export function registerVerbs(program: Command): void {
  const taken = new Set(program.commands.map((command) => command.name()));
  for (const verb of COMMANDS) {
    if (!verb.hidden && isOffered(verb, 'cli') && !taken.has(verb.name)) register(program, verb);
  }
}

function register(program: Command, verb: Verb): void {
  const command = program.command(verb.name).description(verb.summary).option('--json', 'print JSON');
  const words = [...(verb.onSession ? ['<session>'] : []), ...(verb.words ?? [])];
  for (const word of words) command.argument(word);
  for (const [name, { value, help }] of Object.entries(verb.flags ?? {})) {
    command.option(value ? `--${name} <${value}>` : `--${name}`, help);
  }
  if (verb.name === 'send') command.option('--wait', "print that turn's output, and exit with its code");
  if (verb.name === 'start') command.option('--attach', 'open its terminal here, and its thread in Slack');

  command.action(async () => {
    const { json, wait, ...flags } = command.opts();
    const values = words.map((word, index) => [
      fieldOf(word),
      [command.processedArgs[index]].flat().join(' '),
    ]);
    if (flags.attach && !process.stdin.isTTY) {
      throw new HeroError('invalid_input', '`--attach` needs a terminal, so nothing was started.');
    }
    const reply = await ask(verb.name, {
      ...Object.fromEntries(values.filter(([, value]) => value)),
      ...flags,
      ...(verb.name === 'start' && { folder: process.cwd() }),
    });
    if (wait) process.exitCode = await follow(queuedInput.parse(reply.data), json);
    else printReply(reply, json);
    if (flags.attach) await attach(startedSession.parse(reply.data).id);
  });
}

/** Prints what an input brings about, as it happens or as one JSON object at the end. Returns the exit code. */
async function follow(
  { shown = '', ...queued }: z.output<typeof queuedInput>,
  asJson: boolean,
): Promise<number> {
  let position: unknown;
  let output = '';
  const unrepeated = shown.split('\n').slice(0, -1);
  for (;;) {
    const page = followPage.parse((await ask('follow', { ...queued, position })).data);
    position = page.position;
    for (const remark of page.remarks) console.error(withoutControls(remark));
    const fresh = withoutShown(page.output, unrepeated);
    if (asJson) output += fresh;
    else process.stdout.write(withoutControls(fresh));
    if (page.exitCode === undefined) continue;

    if (asJson) console.log(JSON.stringify({ ...queued, output, exitCode: page.exitCode }, null, 2));
    return page.exitCode;
  }
}

/** A running program's unfinished lines are committed when it gets input. Those in `shown` were there before. */
function withoutShown(output: string, shown: string[]): string {
  let rest = output;
  while (shown.length > 0 && rest !== '') {
    const line = `${shown.shift()}\n`;
    if (rest.startsWith(line)) rest = rest.slice(line.length);
    else shown.length = 0;
  }
  return rest;
}
