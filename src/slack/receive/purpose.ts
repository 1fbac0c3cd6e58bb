import { commandLineIn } from '../../commands/words.js';
import type { Settings } from '../../config/settings.js';
import type { Session } from '../../domain/session.js';
import { repoOfChannel } from '../../store/channels.js';
import type { InboxMessage, SlackInbox } from '../../store/slack-inbox.js';
import type { Store } from '../../store/store.js';
import { isDirect } from './message-event.js';
import { isListed } from './receiving.js';

export type Purpose =
  | { type: 'reply'; session: Session }
  /** Its thread may be a session's whose root Slack has not confirmed yet. */
  | { type: 'undecided' }
  /** It speaks to Hero outside any session. */
  | { type: 'opening' }
  | { type: 'chatter' };

export interface KnownThreads {
  store: Store;
  inbox: SlackInbox;
  settings(): Settings;
  awaitsRoot(channel: string): boolean;
}

/** What a message is for. Asked when it arrives, and again when its turn comes. */
export function purposeOf(message: InboxMessage, known: KnownThreads): Purpose {
  const { store, inbox, settings } = known;
  const { channel, threadTs, user, addressed } = message;
  if (threadTs === message.ts) {
    const inRepoChannel = repoOfChannel(store, settings().repos, channel) !== undefined;
    return { type: addressed || (inRepoChannel && isListed(user, settings())) ? 'opening' : 'chatter' };
  }

  const session = store.sessions.byThread(channel, threadTs);
  const callsAnew = session?.endedAt && addressed && !isDirect(channel);
  if (session && !callsAnew && speaksTo(session, message)) return { type: 'reply', session };
  if (!session && known.awaitsRoot(channel)) return { type: 'undecided' };
  return { type: addressed || inbox.parked(message).length > 0 ? 'opening' : 'chatter' };
}

/** In a thread that people had first, they go on talking to each other. */
function speaksTo(session: Session, { user, text, addressed }: InboxMessage): boolean {
  if (!session.sharedThread || addressed || commandLineIn(text)) return true;
  const drives = user === session.owner || session.guests?.includes(user) === true;
  return drives && !session.endedAt && !/^\s*<[@!]/.test(text);
}
