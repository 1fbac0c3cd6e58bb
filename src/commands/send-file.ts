import { HeroError } from '../domain/errors.js';
import type { Session } from '../domain/session.js';
import type { Context } from './command.js';
import type { Reply } from './gateway.js';

export interface OutgoingFile {
  name: string;
  title: string;
  /** Already redacted. */
  content: Buffer;
}

/** Once this resolves, the file reaches the session's thread once, even across restarts. A known trail sends nothing. */
export async function sendFile(
  { store, caller, session }: Pick<Context, 'store' | 'caller'> & { session: Session },
  { name, title, content }: OutgoingFile,
): Promise<void> {
  if (!session.channel || session.state === 'archived') {
    throw new HeroError('wrong_state', 'This session has no open Slack thread to send a file to.');
  }
  if (content.length === 0) throw new HeroError('invalid_input', `\`${name}\` is empty.`);
  if (store.journal.read({ trail: caller.trail, kinds: ['file'], limit: 1 }).length > 0) return;

  const snapshot = await store.snapshots.save(session.id, content);
  store.journal.append(session.id, { kind: 'file', name, title, snapshot, bytes: content.length }, caller);
}

/** Answers with a file: in the thread for a caller in Slack, and in the reply itself for any other. */
export async function replyWithFile(
  context: Context & { session: Session },
  file: OutgoingFile,
): Promise<Reply> {
  const { caller, session } = context;
  if (caller.actor.via !== 'slack') {
    return { text: '', file: { name: file.name, base64: file.content.toString('base64') } };
  }
  await sendFile(context, file);
  return { text: caller.sessionId ? '' : `Sent \`${file.name}\` to the thread of \`${session.id}\`.` };
}
