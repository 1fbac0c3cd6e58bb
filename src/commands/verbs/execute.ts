import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { sessionCommand } from '../command.js';
import { queueAction } from '../new-input.js';

export const execute = sessionCommand({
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
