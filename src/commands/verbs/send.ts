import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { Session } from '../../domain/session.js';
import { type Context, confirmation, sessionCommand } from '../command.js';
import { filesNotice, takeFiles, withFiles } from '../files-in.js';
import type { Reply } from '../gateway.js';
import { inputText, newInput } from '../new-input.js';

export const send = sessionCommand({
  name: 'send',
  summary: 'Send text exactly as typed, even if it starts with !',
  access: 'guest',
  queuesText: true,
  words: ['<text...>'],
  input: z.object({ text: inputText, straighten: z.boolean().optional() }),
  run: (context, { text, straighten }) => deliver(context, text, straighten),
});

export const sendFiles = sessionCommand({
  name: 'send-files',
  summary: 'Send the files of a message that has no text',
  access: 'guest',
  via: ['slack'],
  hidden: true,
  queuesText: true,
  input: z.object({}),
  run: (context) => deliver(context, ''),
});

async function deliver(
  context: Context & { session: Session },
  typed: string,
  straighten = false,
): Promise<Reply> {
  const { store, sessions, session, caller, role } = context;
  const { id, reads } = session;
  if (role === 'guest' && reads === 'commands') {
    throw new HeroError('not_allowed', 'Guests may not type into a shell.');
  }
  const takesFiles = caller.attachments && !session.endedAt && !store.inputs.idOfTrail(caller.trail);
  const paths = takesFiles ? await takeFiles(context, id) : [];
  const notice = reads === 'commands' && paths.length > 0 ? filesNotice(paths) : undefined;
  if (notice && !typed) return notice;
  if (!typed && !caller.attachments) throw new HeroError('invalid_input', 'Attach a file to the message.');

  const text = reads === 'prose' ? withFiles(typed, paths) : typed;
  if (caller.doubt) {
    sessions.askToRepeat(id, newInput(caller, reads, text, straighten));
    return { text: '' };
  }
  const shown = store.drafts.get(id)?.text;
  const input = sessions.send(id, newInput(caller, reads, text, straighten));
  return { ...confirmation(context, `Queued for \`${id}\`.`, { session: id, input, shown }), ...notice };
}
