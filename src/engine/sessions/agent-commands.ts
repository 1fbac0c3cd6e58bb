// The commands and skills that a user has written for their agent.

import { oneLine } from '../../domain/text.js';
import type { AgentCommand, Driver } from '../../runtimes/kit/runtime.js';
import type { SessionRecord } from './record.js';

const ARGS_CHARACTERS = 200;

/** The name and the arguments, if `text` starts as a slash command does. A path does not. */
export function slashCommandIn(text: string): { name: string; args: string } | undefined {
  const [start, name] = /^\s*\/([\p{L}\p{N}][\p{L}\p{N}_.:-]{0,99})(?:\s+|$)/u.exec(text) ?? [];
  return start && name ? { name, args: text.slice(start.length).trimEnd() } : undefined;
}

/** By its name or an alias. Letter case counts only between two that differ in nothing else. */
export function commandNamed(commands: AgentCommand[], typed: string): AgentCommand | undefined {
  const isNamed = ({ name, aliases = [] }: AgentCommand): boolean =>
    [name, ...aliases].some((each) => each.toLowerCase() === typed.toLowerCase());
  return commands.find(({ name }) => name === typed) ?? commands.find(isNamed);
}

/** How to run it, if `text` starts with one of the agent's commands. */
export async function hintAtCommand(driver: Driver, text: string): Promise<string | undefined> {
  const typed = slashCommandIn(text);
  const command = typed && (await findCommand(driver, typed.name));
  if (!command) return undefined;
  if (command.refusal) return `${command.refusal} To have it read as text, put \`!send\` before it.`;
  const line = `!run ${command.name} ${oneLine(typed.args.replaceAll('`', "'"), ARGS_CHARACTERS)}`.trim();
  return `A reply does not run \`/${command.name}\`. To run it, send \`${line}\`. To have it read as text, put \`!send\` before it.`;
}

export async function warnOfCommand(record: SessionRecord, driver: Driver, name: string): Promise<void> {
  const warning = (await findCommand(driver, name))?.warning;
  if (warning) record.notify('warning', `\`/${name}\`: ${warning}`);
}

/** A list that cannot be had holds up no reply. */
async function findCommand(driver: Driver, name: string): Promise<AgentCommand | undefined> {
  return commandNamed((await driver.commands?.().catch(() => [])) ?? [], name);
}
