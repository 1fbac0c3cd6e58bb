import { z } from 'zod';
import { audit, MAY_HAVE_RUN } from '../../../api/engine.js';
import { count } from '../../../domain/text.js';
import { type BotUser, explained } from '../context.js';
import type { Taken } from '../metadata.js';
import type { FullDisk } from './full-disk.js';
import type { InboxMessage, ThreadRef } from './inbox.js';
import { callerOf, traceOf } from './inbox.js';
import type { LostThreads } from './lost-threads.js';
import type { KnownThreads } from './message-event.js';
import { parseEvent, purposeOf } from './message-event.js';
import type { PrivateReplies } from './private-replies.js';
import { EDIT_NOT_RUN } from './private-replies.js';

/** Of a thread's replies that Hero took in a time that it has no record of, only the newest are worth a card each. */
const MOST_DOUBTED = 5;

const eventCallback = z.object({ event: z.unknown() });

type Arrival = 'message' | 'read_back';

interface Options extends KnownThreads {
  isTakenElsewhere(traceId: string): boolean;
  botUser: BotUser;
  privately: PrivateReplies;
  fullDisk: FullDisk;
  lostThreads: LostThreads;
  onStored(message: InboxMessage, type: Arrival): void;
  /** A message of this thread could not be stored. */
  onMissed(thread: ThreadRef): void;
}

/** The one way into the inbox, for live events and for messages that are read back. */
export class Intake {
  constructor(private readonly options: Options) {}

  /** Throws if the envelope brings a message that concerns Hero and could not be stored. */
  takeEnvelope(body: unknown): void {
    const message = parseEvent(eventCallback.safeParse(body).data?.event);
    if (!message) return;
    const { db, fullDisk, onMissed } = this.options;
    try {
      if (message.edited) this.takeEdit(message);
      else this.take(message, 'message');
    } catch (error) {
      const failure = explained(error, this.options);
      if (!db.disk.isFull) this.options.privately.tellSparingly(message, failure.message);
      onMissed(message);
      throw failure;
    } finally {
      if (db.disk.isFull && !message.edited)
        fullDisk.take(message, purposeOf(this.withMention(message), this.options));
    }
  }

  /**
   * Takes the messages of one thread that were read back. One that Slack shows as taken, and that the database
   * knows nothing of, has probably run, and so have those before it.
   */
  async takeHistory(messages: InboxMessage[], taken: Taken): Promise<void> {
    const { db, engine, inbox, fullDisk } = this.options;
    const isFresh = (message: InboxMessage): boolean => !inbox.isProcessed(message);
    const onRecord = new Set<string>();
    for (const message of messages.some((each) => taken.has(each.ts) && isFresh(each)) ? messages : []) {
      const query = { traceId: traceOf(message), kinds: ['command', 'command.refused'], limit: 1 };
      if ((await engine.read('entries', query)).length > 0) onRecord.add(message.ts);
    }
    const isOnRecord = (message: InboxMessage): boolean =>
      onRecord.has(message.ts) || fullDisk.hasTaken(message);
    const fresh = messages.filter(isFresh);
    const doubted = fresh.slice(
      0,
      fresh.findLastIndex((each) => taken.has(each.ts) && !isOnRecord(each)) + 1,
    );
    const passedOver = doubted.slice(0, -MOST_DOUBTED).filter(({ ts }) => taken.has(ts));

    db.transaction(() => {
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
    });
    const purpose = passedOver[0] && purposeOf(passedOver[0], this.options);
    if (purpose?.type !== 'reply') return;
    const text = `Hero has no record of ${count(passedOver.length, 'older message')} here that it had answered, and does not run them again.`;
    await engine.report({
      type: 'notices',
      sessionId: purpose.session.id,
      notices: [{ kind: 'notice', level: 'info', text }],
    });
  }

  private take(given: InboxMessage, type: Arrival): void {
    const { db, inbox, lostThreads, onStored } = this.options;
    const message = this.withMention(given);
    const purpose = purposeOf(message, this.options);
    if (purpose.type === 'chatter') lostThreads.checkSoon(message);
    if (purpose.type === 'chatter' || this.options.isTakenElsewhere(traceOf(message))) return;

    db.transaction(() => {
      const redacted = this.options.redact(message.text);
      const tombstone = { ...message, text: redacted, blocks: undefined, files: [], heldCredential: true };
      if (!inbox.add(redacted === message.text ? message : tombstone, purpose.type === 'undecided')) return;
      const { channel, ts } = message;
      const sessionId = purpose.type === 'reply' ? purpose.session.id : undefined;
      // The journal keeps text for good, and an undecided message may turn out to be chatter.
      const text = purpose.type === 'undecided' ? undefined : message.text;
      audit(
        this.options,
        sessionId,
        { kind: 'slack.received', type, channel, ts, text },
        callerOf(message, this.options),
      );
      onStored(message, type);
    });
  }

  /** Only the `app_mention` event says so, and it may come second, or never. */
  private withMention(message: InboxMessage): InboxMessage {
    return { ...message, addressed: message.addressed || this.options.botUser.isMentionedIn(message.text) };
  }

  private takeEdit(message: InboxMessage): void {
    const { db, inbox, privately } = this.options;
    const purpose = purposeOf(message, this.options);
    if (purpose.type !== 'reply') return;

    const first = db.transaction(() => {
      if (!inbox.noteEdit(message)) return false;
      const { channel, ts, text } = message;
      const event = { kind: 'slack.received', type: 'message_changed', channel, ts, text } as const;
      audit(this.options, purpose.session.id, event, callerOf(message, this.options));
      return true;
    });
    if (first) void privately.tell(message, EDIT_NOT_RUN);
  }
}
