import { rm } from 'node:fs/promises';
import { workFolders } from '../config/paths.js';
import { HERO } from '../domain/actor.js';
import type { Session } from '../domain/session.js';
import { fenceUntrusted } from '../policy/untrusted.js';
import type { NewSession } from '../sessions/manager.js';
import type { Context } from './command.js';
import { filesNotice, takeFiles, withFiles } from './files-in.js';
import { newInput } from './new-input.js';

const BARE_MENTION =
  'I called you into this Slack thread. Say briefly how you could help, and wait for my answer.';

/** Creates a session with its first input: the prompt and, for an agent, the caller's files and thread. */
export async function openSession(context: Context, wanted: NewSession, prompt?: string): Promise<Session> {
  const { store, sessions, caller, settings } = context;
  const { reads, id = sessions.freshId() } = wanted;
  const earlier = reads === 'prose' ? await earlierMessages(context) : '';
  const paths = await takeFiles(context, id);
  const text =
    reads === 'prose'
      ? [withFiles(prompt ?? (earlier && BARE_MENTION), paths), earlier].filter(Boolean).join('\n\n')
      : prompt;

  let session: Session;
  try {
    const first = text ? newInput(caller, reads, text, caller.actor.via !== 'cli') : undefined;
    session = sessions.create({ ...wanted, id }, caller, first);
  } catch (error) {
    if (paths.length > 0) await rm(workFolders(settings().paths, id).attachments, { recursive: true });
    throw error;
  }
  if (reads === 'commands' && paths.length > 0) {
    const notice = { kind: 'notice', level: 'info', ...filesNotice(paths) } as const;
    store.journal.append(id, notice, { actor: HERO, trail: caller.trail });
  }
  return session;
}

async function earlierMessages({ caller, store }: Context): Promise<string> {
  const messages = (await caller.readEarlier?.()) ?? [];
  return fenceUntrusted(
    messages.map(({ author, text }) => ({ author: store.redact(author), text: store.redact(text) })),
  );
}
