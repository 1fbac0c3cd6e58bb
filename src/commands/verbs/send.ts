import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { confirmation, sessionCommand } from '../command.js';
import { inputText, newInput } from '../new-input.js';

export const send = sessionCommand({
  name: 'send',
  summary: 'Send text exactly as typed, even if it starts with !',
  access: 'guest',
  queuesText: true,
  words: ['<text...>'],
  input: z.object({ text: inputText, straighten: z.boolean().optional() }),
  run(context, { text, straighten = false }) {
    const { sessions, session, caller, role } = context;
    if (role === 'guest' && session.reads === 'commands') {
      throw new HeroError('not_allowed', 'Guests may not type into a shell.');
    }
    const shown = context.store.drafts.get(session.id)?.text;
    const input = sessions.send(session.id, newInput(caller, session.reads, text, straighten));
    return confirmation(context, `Queued for \`${session.id}\`.`, { session: session.id, input, shown });
  },
});
