import { z } from 'zod';
import { sessionCommand } from '../command.js';
import { queueAction } from '../new-input.js';

export const compact = sessionCommand({
  name: 'compact',
  summary: 'Have the agent summarise its context',
  access: 'owner',
  agentsOnly: true,
  input: z.object({}),
  run: (context) => queueAction(context, { type: 'compact' }, '!compact'),
});
