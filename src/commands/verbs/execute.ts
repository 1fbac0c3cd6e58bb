import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { confirmation, sessionCommand } from '../command.js';

export const execute = sessionCommand({
  name: 'execute',
  summary: 'Run the last plan in a fresh context',
  access: 'owner',
  agentsOnly: true,
  input: z.object({}),
  async run(context) {
    const { store, sessions, session, caller } = context;
    const plan = store.requests.lastPlan(session.id);
    if (plan === undefined) {
      throw new HeroError('not_found', 'This session has no plan yet. Ask the agent to make one.');
    }
    // The turn that proposed the plan is still waiting for its approval, and has to end first.
    const waits = store.requests.pending(session.id).some(({ request }) => request.type === 'plan');
    if (waits) await sessions.worker(session.id).interrupt();

    const { actor, trail, source } = caller;
    store.transaction(() => {
      sessions.send(session.id, {
        text: '!execute',
        cause: { actor, trail },
        source,
        action: { type: 'clear' },
      });
      sessions.send(session.id, {
        text: `Carry out this plan:\n\n${plan}`,
        cause: { actor, trail: `${trail}:plan` },
      });
    });
    return confirmation(context, `\`${session.id}\` will run its last plan in a fresh context.`);
  },
});
