import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { answerSchema } from '../../domain/request.js';
import { sessionCommand } from '../command.js';

export const answer = sessionCommand({
  name: 'answer',
  summary: 'Answer an approval, a question or a plan',
  access: 'owner',
  // No typed line can fill its input, so only a button or a program gives an answer.
  hidden: true,
  input: z.object({ request: z.string(), answer: answerSchema }),
  run({ sessions, session, caller }, input) {
    if (session.state === 'paused')
      throw new HeroError('wrong_state', 'The session is paused. `!resume` it first.');
    sessions.answer(session.id, input.request, input.answer, { actor: caller.actor, trail: caller.trail });
    return { text: '' };
  },
});
