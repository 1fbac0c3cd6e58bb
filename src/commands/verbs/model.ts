import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { sessionCommand } from '../command.js';
import { modelName, queueAction } from '../new-input.js';

export const model = sessionCommand({
  name: 'model',
  summary: 'Show the model, or switch it for this session',
  access: 'owner',
  words: ['[name]'],
  input: z.object({ name: modelName.optional() }),
  run(context, { name }) {
    const { session } = context;
    if (session.reads === 'commands')
      throw new HeroError('unsupported', `A ${session.runtime} has no model.`);
    if (name) return queueAction(context, { type: 'model', model: name }, `!model ${name}`);
    const current = session.model ? `\`${session.model}\`` : `${session.runtime}'s default model`;
    return {
      text: `This session uses ${current}. \`!model <name>\` switches it.`,
      data: { model: session.model },
    };
  },
});
