// What `!run` can start in Codex: its skills, and a review. Both go through the app-server, so nothing is typed.

import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { type AgentCommand, type Input, type Receipt, unknownCommand } from '../kit/runtime.js';
import type { CodexRecorder } from './checkpoint.js';
import { type Connection, Refusal } from './connection.js';
import type { Conversation } from './conversation.js';

const REVIEW: AgentCommand = {
  name: 'review',
  hint: '[what to look at]',
  description: 'Review the uncommitted changes, or what you name',
};

const CUSTOM_PROMPT = 'Codex cannot run a custom prompt from here. Make it a skill, in `~/.agents/skills`.';

const skillSchema = z.object({
  name: z.string(),
  description: z.string(),
  shortDescription: z.string().nullish(),
  path: z.string(),
  enabled: z.boolean(),
});
const skillsSchema = z.object({ data: z.array(z.object({ skills: z.array(skillSchema) })) });

type Command = AgentCommand & { path?: string };

export async function listCommands(
  connection: Connection,
  env: Record<string, string>,
): Promise<AgentCommand[]> {
  return (await findCommands(connection, env)).map(({ path: _path, ...command }) => command);
}

/** Of two with one name, the first counts. */
async function findCommands(connection: Connection, env: Record<string, string>): Promise<Command[]> {
  const answer = await connection.call('skills/list', { forceReload: true });
  const listed = skillsSchema.safeParse(answer).data;
  if (!listed)
    throw new HeroError('unavailable', "Hero cannot read Codex's list of skills. Run `hero doctor`.");
  const skills = listed.data
    .flatMap((entry) => entry.skills)
    .filter(({ enabled }) => enabled)
    .map(({ name, description, shortDescription, path }) => ({
      name,
      description: shortDescription ?? description,
      path,
    }));

  const files = await readdir(join(codexFolderOf(env), 'prompts')).catch(() => []);
  const prompts = files
    .filter((file) => file.endsWith('.md'))
    .map((file) => file.slice(0, -3))
    .map((name) => ({
      name: `prompts:${name}`,
      aliases: [name],
      description: 'A custom prompt.',
      refusal: CUSTOM_PROMPT,
    }));
  const all: Command[] = [...skills, REVIEW, ...prompts];
  return all.filter(({ name }, at) => all.findIndex((each) => each.name === name) === at);
}

export async function runCommand(
  conversation: Conversation,
  recorder: CodexRecorder,
  clientId: string,
  { name, args }: NonNullable<Input['command']>,
): Promise<Receipt> {
  const { connection, outbox } = conversation;
  const commands = await findCommands(connection, recorder.context.env).catch(messageOf);
  if (typeof commands === 'string') return { status: 'refused', why: commands };
  const command = commands.find((each) => each.name === name);
  if (!command) return unknownCommand(name);
  if (command.refusal) return { status: 'refused', why: command.refusal };

  const mentioned = [...args.matchAll(/\$([\w:-]+)/g)].map(([, word]) => word);
  const other = commands.find((each) => each.path && each !== command && mentioned.includes(each.name));
  if (other) {
    const why = `\`$${other.name}\` would start that skill too. Write it without the \`$\`.`;
    return { status: 'refused', why };
  }

  if (!(await conversation.isIdle())) return { status: 'held', why: 'busy' };
  if (!command.path) return startReview(connection, recorder, clientId, args);
  return outbox.send(connection, clientId, `$${name} ${args}`.trim(), { name, path: command.path });
}

/** A review carries no client id. The next one that the history shows is taken for this one. */
async function startReview(
  connection: Connection,
  recorder: CodexRecorder,
  clientId: string,
  args: string,
): Promise<Receipt> {
  const target = args
    ? { type: 'custom', instructions: Buffer.from(args).toString() }
    : { type: 'uncommittedChanges' };
  recorder.set({ reviewFor: clientId, compaction: undefined });
  await recorder.sent.add(clientId);
  try {
    await connection.call('review/start', { threadId: recorder.state.threadId, target });
    return { status: 'accepted' };
  } catch (cause) {
    // After any error but a `HeroError` the input is offered again, and the history then decides.
    if (!(cause instanceof Refusal)) throw new Error('Codex did not confirm a review.', { cause });
    await recorder.sent.remove(clientId);
    recorder.note({ reviewFor: undefined });
    return { status: 'refused', why: cause.message };
  }
}
