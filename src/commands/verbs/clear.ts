import { z } from 'zod';
import { sessionCommand } from '../command.js';
import { queueAction } from '../new-input.js';

export const clear = sessionCommand({
  name: 'clear',
  summary: 'Give the agent a fresh context',
  access: 'owner',
  agentsOnly: true,
  input: z.object({}),
  run: (context) => queueAction(context, { type: 'clear' }, '!clear'),
});
