import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { inputText } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { MODEL_NAME } from '../../domain/session.js';
import type { Action } from '../store.js';
import { confirmation, type SessionContext, sessionVerb } from './command.js';
import { newInput } from './send.js';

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
