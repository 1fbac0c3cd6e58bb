import { z } from 'zod';
import type { Caller } from '../../commands/gateway.js';
import type { InboxMessage, SlackInbox, ThreadRef } from '../../store/slack-inbox.js';
import type { BotUser } from './bot-user.js';
import { parseEvent } from './message-event.js';
import type { PrivateReplies } from './private-replies.js';
import { type KnownThreads, purposeOf } from './purpose.js';
import { explained, type Receiving } from './receiving.js';

export const EDIT_NOT_RUN = 'Hero does not run an edited message. Send it again as a new message.';

const eventCallback = z.object({ event: z.unknown() });

interface Options extends Receiving {
  inbox: SlackInbox;
  known: KnownThreads;
  botUser: BotUser;
  privately: PrivateReplies;
  onStored(thread: ThreadRef): void;
  /** A message of this thread could not be stored. */
  onMissed(thread: ThreadRef): void;
}

export function callerOf({ user, channel, ts, heldCredential, chosen }: InboxMessage): Caller {
  return {
    actor: { via: 'slack', id: user },
    trail: `slack:${channel}:${ts}`,
    channel,
    source: { channel, ts },
    heldCredential,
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
    try {
      if (message.edited) this.takeEdit(message);
      else this.take(message, 'message');
    } catch (error) {
      const failure = explained(error, this.options);
      this.options.privately.tellSparingly(message, failure.message);
      this.options.onMissed(message);
      throw failure;
    }
  }

  take(given: InboxMessage, type: 'message' | 'read_back'): void {
    const { store, inbox, known, botUser, onStored } = this.options;
    // Only the `app_mention` event says so, and it may come second, or never.
    const message = { ...given, addressed: given.addressed || botUser.isMentionedIn(given.text) };
    const purpose = purposeOf(message, known);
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
      onStored(message);
    });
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
