import { z } from 'zod';
import type { Caller } from '../../../api/engine.js';
import { commandLineIn } from '../../../api/words.js';
import type { Settings } from '../../../config/settings.js';
import { HERO } from '../../../domain/actor.js';
import type { Session } from '../../../domain/session.js';
import { count } from '../../../domain/text.js';
import { MAY_HAVE_RUN } from '../../../engine/journal/rollback.js';
import type { Store } from '../../../engine/store.js';
import { type BotUser, explained, isListed, type SlackContext } from '../context.js';
import type { Taken } from '../metadata.js';
import { repoOfChannel } from '../tables.js';
import type { FullDisk } from './full-disk.js';
import type { InboxMessage, SlackInbox, ThreadRef } from './inbox.js';
import type { LostThreads } from './lost-threads.js';
import { isDirect, parseEvent } from './message-event.js';
import type { PrivateReplies } from './private-replies.js';

export const EDIT_NOT_RUN = 'Hero does not run an edited message. Send it again as a new message.';
/** Of a thread's replies that Hero took in a time that it has no record of, only the newest are worth a card each. */
const MOST_DOUBTED = 5;

const eventCallback = z.object({ event: z.unknown() });

type Arrival = 'message' | 'read_back';

interface Options extends SlackContext {
  inbox: SlackInbox;
  known: KnownThreads;
  botUser: BotUser;
  privately: PrivateReplies;
  fullDisk: FullDisk;
  lostThreads: LostThreads;
  onStored(message: InboxMessage, type: Arrival): void;
  /** A message of this thread could not be stored. */
  onMissed(thread: ThreadRef): void;
}

export function callerOf({ user, channel, ts, heldCredential, doubt, chosen }: InboxMessage): Caller {
  return {
    actor: { via: 'slack', id: user },
    trail: `slack:${channel}:${ts}`,
    channel,
    source: { channel, ts },
    heldCredential,
    doubt,
    sentAt: chosen?.at ?? Math.floor(Number(ts) * 1000),
  };
}

/** The one way into the inbox, for live events and for messages that are read back. */
export class Intake {
  constructor(private readonly options: Options) {}

  /** Throws if the envelope brings a message that concerns Hero and could not be stored. */
  takeEnvelope(body: unknown): void {
    const message = parseEvent(eventCallback.safeParse(body).data?.event);
    if (!message) return;
    const { store, known, fullDisk, onMissed } = this.options;
    try {
      if (message.edited) this.takeEdit(message);
      else this.take(message, 'message');
    } catch (error) {
      const failure = explained(error, this.options);
      if (!store.disk.isFull) this.options.privately.tellSparingly(message, failure.message);
      onMissed(message);
      throw failure;
    } finally {
      if (store.disk.isFull && !message.edited)
        fullDisk.take(message, purposeOf(this.withMention(message), known));
    }
  }

  /**
   * Takes the messages of one thread that were read back. One that Slack shows as taken, and that the database
   * knows nothing of, has probably run, and so have those before it.
   */
  takeHistory(messages: InboxMessage[], taken: Taken): void {
    const { store, inbox, known } = this.options;
    const fresh = messages.filter((message) => !inbox.isProcessed(message));
    const isOnRecord = (message: InboxMessage): boolean =>
      this.options.fullDisk.hasTaken(message) ||
      store.journal.read({ trail: callerOf(message).trail, kinds: ['command', 'command.refused'], limit: 1 })
        .length > 0;
    const doubted = fresh.slice(
      0,
      fresh.findLastIndex((each) => taken.has(each.ts) && !isOnRecord(each)) + 1,
    );
    const passedOver = doubted.slice(0, -MOST_DOUBTED).filter(({ ts }) => taken.has(ts));

    store.transaction(() => {
      for (const [index, message] of fresh.entries()) {
        if (taken.get(message.ts) === 'secret' && !isOnRecord(message)) {
          inbox.add({ ...message, text: '', blocks: undefined });
          inbox.finish(message);
          continue;
        }
        this.take(message, 'read_back');
        // Its event may have come first, and that shows no mark.
        const stored = index < doubted.length ? inbox.get(message) : undefined;
        if (stored && !isOnRecord(stored)) inbox.replace({ ...stored, doubt: MAY_HAVE_RUN });
      }
      for (const message of passedOver) inbox.finish(message);
      const purpose = passedOver[0] && purposeOf(passedOver[0], known);
      if (purpose?.type !== 'reply') return;
      const text = `Hero has no record of ${count(passedOver.length, 'older message')} here that it had answered, and does not run them again.`;
      store.journal.append(purpose.session.id, { kind: 'notice', level: 'info', text }, { actor: HERO });
    });
  }

  private take(given: InboxMessage, type: Arrival): void {
    const { store, inbox, known, lostThreads, onStored } = this.options;
    const message = this.withMention(given);
    const purpose = purposeOf(message, known);
    if (purpose.type === 'chatter') lostThreads.checkSoon(message);
    if (purpose.type === 'chatter' || this.isTakenPersonally(message)) return;

    store.transaction(() => {
      const redacted = store.redact(message.text);
      const tombstone = { ...message, text: redacted, blocks: undefined, files: [], heldCredential: true };
      if (!inbox.add(redacted === message.text ? message : tombstone)) return;
      const { channel, ts } = message;
      const sessionId = purpose.type === 'reply' ? purpose.session.id : undefined;
      // The journal keeps text for good, and an undecided message may turn out to be chatter.
      const text = purpose.type === 'undecided' ? undefined : message.text;
      store.journal.append(sessionId, { kind: 'slack.received', type, channel, ts, text }, callerOf(message));
      onStored(message, type);
    });
  }

  /** Only the `app_mention` event says so, and it may come second, or never. */
  private withMention(message: InboxMessage): InboxMessage {
    return { ...message, addressed: message.addressed || this.options.botUser.isMentionedIn(message.text) };
  }

  /** The personal channel saw it first, and answers it. */
  private isTakenPersonally(message: InboxMessage): boolean {
    return this.options.store.journal
      .read({ trail: callerOf(message).trail, kinds: ['personal.received'] })
      .some(({ event }) => event.kind === 'personal.received' && event.mode !== 'observe');
  }

  private takeEdit(message: InboxMessage): void {
    const { store, inbox, known, privately } = this.options;
    const purpose = purposeOf(message, known);
    if (purpose.type !== 'reply') return;

    const first = store.transaction(() => {
      if (!inbox.noteEdit(message)) return false;
      const { channel, ts, text } = message;
      const event = { kind: 'slack.received', type: 'message_changed', channel, ts, text } as const;
      store.journal.append(purpose.session.id, event, callerOf(message));
      return true;
    });
    if (first) void privately.tell(message, EDIT_NOT_RUN);
  }
}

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
