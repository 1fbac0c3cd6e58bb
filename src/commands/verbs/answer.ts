import { z } from 'zod';
import { answerSchema } from '../../domain/request.js';
import { assertNotPaused, sessionCommand } from '../command.js';

export const answer = sessionCommand({
  name: 'answer',
  summary: 'Answer an approval, a question or a plan',
  access: 'owner',
  // No typed line can fill its input, so only a button or a program gives an answer.
  hidden: true,
  input: z.object({ request: z.string(), answer: answerSchema }),
  run({ sessions, session, caller }, input) {
    assertNotPaused(session);
    sessions.answer(session.id, input.request, input.answer, { actor: caller.actor, trail: caller.trail });
    return { text: '' };
  },
});
