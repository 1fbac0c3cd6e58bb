import { z } from 'zod';
import { inputText } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { sessionVerb } from './command.js';
import { modelName, queueAction } from './send.js';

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
  input: z.object({}),
  run: (context) => queueAction(context, { type: 'clear' }, '!clear'),
});

export const compact = sessionVerb({
  name: 'compact',
  summary: 'Have the agent summarise its context',
  access: 'owner',
  agentsOnly: true,
  input: z.object({}),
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
  input: z.object({}),
  async run(context) {
    const { store, sessions, session } = context;
    const plan = store.requests.lastPlan(session.id);
    if (plan === undefined) {
      throw new HeroError('not_found', 'This session has no plan yet. `!plan <task>` asks for one.');
    }
    // A plan that waits for its approval would hold up all input.
    const waits = store.requests.pending(session.id).some(({ request }) => request.type === 'plan');
    if (waits) await sessions.interrupt(session.id);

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
    sessions.change(session.id, { verbose: mode }, caller);
    return { text: mode ? 'Listing each step. `!verbose off` stops that.' : 'Showing one progress line.' };
  },
});
