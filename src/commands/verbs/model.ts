import { z } from 'zod';
import { sessionCommand } from '../command.js';
import { modelName, queueAction } from '../new-input.js';

export const model = sessionCommand({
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
