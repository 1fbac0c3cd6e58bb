import type { Session } from '../../domain/session.js';
import type { SessionTable } from '../../store/session-table.js';
import type { InboxMessage } from '../../store/slack-inbox.js';

export type Purpose =
  | { type: 'reply'; session: Session }
  /** Its thread may be a session's whose root Slack has not confirmed yet. */
  | { type: 'undecided' }
  /** It speaks to Hero outside any session. */
  | { type: 'hint' }
  | { type: 'chatter' };

export interface KnownThreads {
  sessions: SessionTable;
  awaitsRoot(channel: string): boolean;
}

/** What a message is for. Asked when it arrives, and again when its turn comes. */
export function purposeOf(message: InboxMessage, known: KnownThreads): Purpose {
  if (message.threadTs !== message.ts) {
    const session = known.sessions.byThread(message.channel, message.threadTs);
    if (session) return { type: 'reply', session };
    if (known.awaitsRoot(message.channel)) return { type: 'undecided' };
  }
  return { type: message.addressed ? 'hint' : 'chatter' };
}
