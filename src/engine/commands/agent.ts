import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { inputText } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { MODEL_NAME, takesInput } from '../../domain/session.js';
import { didYouMean, nearest } from '../../domain/spelling.js';
import { oneLine } from '../../domain/text.js';
import { commandNamed } from '../sessions/agent-commands.js';
import type { Action } from '../store.js';
import { assertNotPaused, confirmation, type SessionContext, sessionVerb } from './command.js';
import { newInput, queueInput } from './send.js';

const DESCRIPTION_CHARACTERS = 100;

export const modelName = z.string().regex(MODEL_NAME, 'is not the name of a model');

export const model = sessionVerb({
  name: 'model',
  summary: 'Show the model, or switch it for this session',
  access: 'owner',
  agentsOnly: true,
  words: ['[name]'],
  input: z.object({ name: modelName.optional() }),
  run(context, { name }) {
    const { session } = context;
    if (name) return queueAction(context, { type: 'model', model: name }, `!model ${name}`);
    const current = session.model ? `\`${session.model}\`` : `${session.runtime}'s default model`;
    return {
      text: `This session uses ${current}. \`!model <name>\` switches it.`,
      data: { model: session.model },
    };
  },
});

export const clear = sessionVerb({
  name: 'clear',
  summary: 'Give the agent a fresh context',
  access: 'owner',
  agentsOnly: true,
  run: (context) => queueAction(context, { type: 'clear' }, '!clear'),
});

export const compact = sessionVerb({
  name: 'compact',
  summary: 'Have the agent summarise its context',
  access: 'owner',
  agentsOnly: true,
  run: (context) => queueAction(context, { type: 'compact' }, '!compact'),
});

export const plan = sessionVerb({
  name: 'plan',
  summary: 'Have the agent plan before it changes anything; `off` ends that',
  access: 'owner',
  agentsOnly: true,
  words: ['[prompt...]'],
  input: z.object({ prompt: inputText.optional() }),
  run(context, { prompt }) {
    const word = prompt?.trim().toLowerCase();
    if (word === 'off') return queueAction(context, { type: 'plan', on: false }, '!plan off');
    return queueAction(context, { type: 'plan', on: true }, '!plan', word === 'on' ? undefined : prompt);
  },
});

export const execute = sessionVerb({
  name: 'execute',
  summary: 'Run the last plan in a fresh context',
  access: 'owner',
  agentsOnly: true,
  async run(context) {
    const { store, sessions, session } = context;
    const plan = store.requests.lastPlan(session.id);
    if (plan === undefined) {
      throw new HeroError('not_found', 'This session has no plan yet. `!plan <task>` asks for one.');
    }
    // A plan that waits for its approval would hold up all input.
    const waits = store.requests.pending(session.id).some(({ request }) => request.type === 'plan');
    if (waits) await sessions.worker(session.id).interrupt();

    return queueAction(context, { type: 'clear' }, '!execute', `Carry out this plan:\n\n${plan}`);
  },
});

export const verbose = sessionVerb({
  name: 'verbose',
  summary: 'List each tool step, or stop listing them',
  access: 'owner',
  agentsOnly: true,
  once: true,
  words: ['[mode]'],
  input: z.object({ mode: z.stringbool('must be on or off').optional() }),
  run({ sessions, session, caller }, { mode = !session.verbose }) {
    sessions.worker(session.id).record.change({ verbose: mode }, caller);
    return { text: mode ? 'Listing each step. `!verbose off` stops that.' : 'Showing one progress line.' };
  },
});

export const commands = sessionVerb({
  name: 'commands',
  summary: "List the agent's own commands and skills",
  access: 'owner',
  agentsOnly: true,
  needsProgram: true,
  readOnly: true,
  longestSeconds: 60,
  async run({ sessions, session }) {
    assertNotPaused(session);
    const found = await sessions.worker(session.id).commands();
    if (!found) throw new HeroError('wrong_state', 'The agent is not running. `!resume` it, then ask again.');
    if (found.length === 0)
      return { text: 'This agent has no commands or skills that Hero can run.', data: [] };
    const lines = found.map(({ name, hint = '', description, refusal, warning = refusal }) => {
      const usage = oneLine(`${name} ${hint}`.replaceAll('`', "'"), DESCRIPTION_CHARACTERS);
      return `\`${usage}\` ${oneLine(description, DESCRIPTION_CHARACTERS)}${warning ? ` ⚠️ ${warning}` : ''}`;
    });
    return { text: ['`!run <name> [args]` runs one of these:', ...lines].join('\n'), data: found };
  },
});

export const run = sessionVerb({
  name: 'run',
  summary: "Run one of the agent's own commands or skills",
  // A command can skip approvals, and bring hooks that run outside the sandbox.
  access: 'owner',
  agentsOnly: true,
  queuesText: true,
  longestSeconds: 60,
  words: ['<name>', '[args...]'],
  input: z.object({
    name: z
      .string()
      .max(200, 'is too long')
      .transform((name) => name.replace(/^[/$]/, '')),
    args: inputText.optional(),
  }),
  async run(context, input) {
    const { sessions, session, caller } = context;
    // A program that is not running, or is suspended, is asked when the command's turn comes.
    const known = takesInput(session.state) ? await sessions.worker(session.id).commands() : undefined;
    const command = known && (commandNamed(known, input.name) ?? refuseCommand(input.name, known));
    if (command?.refusal) throw new HeroError('unsupported', command.refusal);
    const name = command?.name ?? input.name;
    const args = input.args?.trim() ?? '';
    const wanted = {
      ...newInput(caller, 'prose', `/${name} ${args}`.trim(), false),
      command: { name, args },
    };
    return queueInput(context, wanted);
  },
});

function refuseCommand(typed: string, known: { name: string }[]): never {
  const names = known.map(({ name }) => name);
  const guess = didYouMean(nearest(typed, names));
  throw new HeroError(
    'not_found',
    `The agent has no command or skill \`${typed}\` that Hero can run.${guess} \`!commands\` lists them.`,
  );
}

/**
 * Queues an action behind the session's waiting input, and `prompt` right behind the action. `text` is how the
 * thread names it.
 */
function queueAction(context: SessionContext, action: Action, text: string, prompt?: string): Reply {
  const { store, sessions, session, caller } = context;
  const queued = newInput(caller, 'prose', text, false);
  const input = store.transaction(() => {
    const id = sessions.send(session.id, { ...queued, action });
    if (prompt === undefined) return id;
    // A trace id names one input, so that a command that is run again queues nothing twice.
    const cause = { ...queued.cause, traceId: `${caller.traceId}:prompt` };
    return sessions.send(session.id, { ...queued, text: prompt, cause, needs: id });
  });
  return confirmation(context, `Queued \`${text}\` for \`${session.id}\`.`, { session: session.id, input });
}
