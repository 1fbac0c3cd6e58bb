import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { sessionCommand } from '../command.js';
import { inputText, queueAction } from '../new-input.js';

export const plan = sessionCommand({
  name: 'plan',
  summary: 'Have the agent plan before it changes anything; `off` ends that',
  access: 'owner',
  words: ['[prompt...]'],
  input: z.object({ prompt: inputText.optional() }),
  run(context, { prompt }) {
    const { session } = context;
    // A shell would refuse the action, and then run the prompt.
    if (session.reads === 'commands')
      throw new HeroError('unsupported', `A ${session.runtime} has no plan mode.`);

    const word = prompt?.trim().toLowerCase();
    if (word === 'off') return queueAction(context, { type: 'plan', on: false }, '!plan off');
    return queueAction(context, { type: 'plan', on: true }, '!plan', word === 'on' ? undefined : prompt);
  },
});
