import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { audit, MAY_HAVE_RUN, type Reply } from '../../../api/engine.js';
import { commandLineIn } from '../../../api/verbs.js';
import { messageOf } from '../../../domain/errors.js';
import type { EventOf } from '../../../domain/events.js';
import { count } from '../../../domain/text.js';
import { refusalFor, roleOf } from '../../../policy/roles.js';
import { type BotUser, explained, type SlackContext, sessionStartedIn } from '../context.js';
import type { Taken } from '../metadata.js';
import type { SlackSession } from '../tables.js';
import { downloadAll } from './downloads.js';
import type { FullDisk } from './full-disk.js';
import {
  callerOf,
  type InboxMessage,
  type KnownThreads,
  type Purpose,
  parseEvent,
  purposeOf,
  type SlackInbox,
  type ThreadRef,
  traceOf,
} from './inbox.js';
import type { LostThreads } from './lost-threads.js';
import type { Openings } from './openings.js';
import { EDIT_NOT_RUN, type PrivateReplies } from './private-replies.js';
import type { ReadBack } from './read-back.js';
import { typedText } from './typed-text.js';

/** Of a thread's replies that Hero took in a time that it has no record of, only the newest are worth a card each. */
const MOST_DOUBTED = 5;

const eventCallback = z.object({ event: z.unknown() });

type Arrival = 'message' | 'read_back';

interface IntakeOptions extends KnownThreads {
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
  constructor(private readonly options: IntakeOptions) {}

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
      if (!db.disk.isFull) this.options.privately.sendThrottled(message, failure.message);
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
    if (first) void privately.send(message, EDIT_NOT_RUN);
  }
}

const ROOT_POLL_MS = 200;
/** A root is confirmed in moments, unless Slack is in trouble, when there is no point in looking often. */
const FRESH_MS = 30_000;
const RETRY_MS = 2000;
const NOTHING_TO_SEND = 'That message holds no text to pass on. `!help` lists the commands.';

interface QueueOptions extends KnownThreads {
  readBack: ReadBack;
  handler: MessageHandler;
  fullDisk: FullDisk;
}

/** Works through the inbox: each thread in the order of its timestamps, and no thread behind another. */
export class ThreadQueues {
  private readonly working = new Map<string, Promise<void>>();

  constructor(private readonly options: QueueOptions) {}

  /** The work starts on a later turn of the event loop, so this may be called inside a transaction. */
  wake({ channel, threadTs }: ThreadRef): void {
    const key = `${channel}:${threadTs}`;
    if (!this.working.has(key)) this.working.set(key, this.work(key, { channel, threadTs }));
  }

  async settled(): Promise<void> {
    await Promise.all(this.working.values());
  }

  private async work(key: string, thread: ThreadRef): Promise<void> {
    const { inbox, log, signal } = this.options;
    await nextTurn();
    let lastFailure: string | undefined;
    while (!signal.aborted) {
      try {
        const message = inbox.next(thread);
        if (!message) break;
        await this.advance(message);
      } catch (error) {
        if (signal.aborted) break;
        if (messageOf(error) !== lastFailure) log.error(thread, `A Slack message waits: ${messageOf(error)}`);
        lastFailure = messageOf(error);
        await delay(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    }
    this.working.delete(key);
  }

  /** Handles the message, or waits for what holds it up. After a wait, an earlier one may be next. */
  private advance(message: InboxMessage): Promise<void> {
    const { db, readBack, handler, fullDisk, signal } = this.options;
    const purpose = purposeOf(message, this.options);
    if (purpose.type === 'undecided') {
      const isFresh = Date.now() - Number(message.ts) * 1000 < FRESH_MS;
      return delay(isFresh ? ROOT_POLL_MS : RETRY_MS, undefined, { signal });
    }
    if (purpose.type === 'reply' && readBack.holds(purpose.session.id)) {
      return readBack.hurry(purpose.session.id);
    }
    return handler.handle(message, purpose).catch((error: unknown) => {
      // It was stored just before the disk filled, so its sender has not heard of that.
      if (db.disk.isFull) fullDisk.take(message, purpose);
      throw error;
    });
  }
}

type Notice = EventOf<'notice'>;

const TAKES_NO_FILES: Notice = {
  kind: 'notice',
  level: 'warning',
  text: 'A command takes no files. Attach them to a plain reply.',
};

interface HandlerOptions extends SlackContext {
  inbox: SlackInbox;
  privately: PrivateReplies;
  botUser: BotUser;
  openings: Openings;
  fullDisk: FullDisk;
  lostThreads: LostThreads;
}

/** Takes one stored message to the engine, and its answer to the thread. */
export class MessageHandler {
  constructor(private readonly options: HandlerOptions) {}

  /** If this throws, the message stays in the inbox. Handling it again is safe: its trace id takes effect once. */
  async handle(message: InboxMessage, purpose: Exclude<Purpose, { type: 'undecided' }>): Promise<void> {
    const { engine, inbox, openings, fullDisk, lostThreads } = this.options;
    const traceId = traceOf(message);
    // A message that started a session just before a crash now looks like a reply to it.
    if ((await sessionStartedIn(traceId, this.options)) || (await fullDisk.hasRun(message)))
      return inbox.finish(message);
    if (purpose.type === 'chatter') {
      lostThreads.checkSoon(message);
      return inbox.finish(message);
    }
    if (purpose.type === 'opening')
      return (await lostThreads.stopsOpening(message)) ? inbox.finish(message) : openings.handle(message);

    const notices = await this.say(message, purpose.session);
    if (notices.length > 0)
      await engine.report({ type: 'notices', sessionId: purpose.session.id, notices, traceId });
    inbox.finish(message);
  }

  private async say(message: InboxMessage, session: SlackSession): Promise<Notice[]> {
    const { engine, settings, privately, botUser } = this.options;
    if (message.edited) {
      void privately.send(message, EDIT_NOT_RUN);
      return [];
    }

    const botUserId = message.text.trimStart().startsWith('<@') ? await botUser.id() : undefined;
    const text = typedText(message, { inputKind: session.inputKind, botUserId });
    if (text.trim() === '' && message.files.length === 0) {
      privately.sendThrottled(message, NOTHING_TO_SEND);
      return [];
    }

    try {
      const doubt = this.options.fullDisk.doubtOf(message, session) ?? message.doubt;
      const line = commandLineIn(text);
      const role = roleOf(message.user, settings(), session);
      const maySend = !refusalFor(role, /^start/i.test(line ?? '') ? 'member' : 'guest', message.user);
      const attachments =
        message.files.length > 0 && maySend && takesFiles(line)
          ? await downloadAll(message.files, this.options)
          : undefined;
      this.options.signal.throwIfAborted();
      const caller = { ...callerOf(message, this.options), sessionId: session.id, attachments, doubt };
      const notices = replyNotice(await engine.run({ caller, reply: text }));
      return message.files.length === 0 || takesFiles(line) ? notices : [...notices, TAKES_NO_FILES];
    } catch (error) {
      const failure = explained(error, this.options);
      if (failure.code === 'storage' || this.options.signal.aborted) throw failure;
      // Not an `error`, which would call the owner: whoever just typed this is looking.
      if (failure.code !== 'not_allowed')
        return [{ kind: 'notice', level: 'warning', text: failure.message }];
      privately.sendThrottled(message, failure.message);
      return [];
    }
  }
}

function replyNotice({ text, block }: Reply): Notice[] {
  return text || block ? [{ kind: 'notice', level: 'info', text, block }] : [];
}

/** Of the commands, only these two read a message's files. */
function takesFiles(line: string | undefined): boolean {
  return line === undefined || /^(send|start)(\s|$)/i.test(line);
}
