import { z } from 'zod';
import { sessionCommand } from '../command.js';
import { inputText, queueAction } from '../new-input.js';

export const plan = sessionCommand({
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
