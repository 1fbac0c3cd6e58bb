import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import type { Reply } from '../../../api/engine.js';
import { commandLineIn } from '../../../api/verbs.js';
import { messageOf } from '../../../domain/errors.js';
import type { EventOf } from '../../../domain/events.js';
import { refusalFor, roleOf } from '../../../policy/roles.js';
import { type BotUser, explained, type SlackContext, sessionStartedIn } from '../context.js';
import type { SlackSession } from '../tables.js';
import { downloadAll, takesFiles } from './downloads.js';
import type { FullDisk } from './full-disk.js';
import type { InboxMessage, SlackInbox, ThreadRef } from './inbox.js';
import { callerOf, traceOf } from './inbox.js';
import type { LostThreads } from './lost-threads.js';
import { type KnownThreads, type Purpose, purposeOf } from './message-event.js';
import type { Openings } from './openings.js';
import type { PrivateReplies } from './private-replies.js';
import { EDIT_NOT_RUN } from './private-replies.js';
import type { ReadBack } from './read-back.js';
import { typedText } from './typed-text.js';

const ROOT_POLL_MS = 200;
/** A root is confirmed in moments, unless Slack is in trouble, when there is no point in looking often. */
const FRESH_MS = 30_000;
const RETRY_MS = 2000;
const NOTHING_TO_SEND = 'That message holds no text to pass on. `!help` lists the commands.';

interface Options extends KnownThreads {
  readBack: ReadBack;
  handler: MessageHandler;
  fullDisk: FullDisk;
}

/** Works through the inbox: each thread in the order of its timestamps, and no thread behind another. */
export class ThreadQueues {
  private readonly working = new Map<string, Promise<void>>();

  constructor(private readonly options: Options) {}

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
      void privately.tell(message, EDIT_NOT_RUN);
      return [];
    }

    const botUserId = message.text.trimStart().startsWith('<@') ? await botUser.id() : undefined;
    const text = typedText(message, { inputKind: session.inputKind, botUserId });
    if (text.trim() === '' && message.files.length === 0) {
      privately.tellSparingly(message, NOTHING_TO_SEND);
      return [];
    }

    try {
      const doubt = this.options.fullDisk.doubtOf(message, session) ?? message.doubt;
      const line = commandLineIn(text);
      const role = roleOf(message.user, settings(), session);
      const maySend = !refusalFor(role, /^start/i.test(line ?? '') ? 'member' : 'guest', message.user);
      const attachments =
        maySend && takesFiles(line) ? await downloadAll(message.files, this.options) : undefined;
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
      privately.tellSparingly(message, failure.message);
      return [];
    }
  }
}

function replyNotice({ text, block }: Reply): Notice[] {
  return text || block ? [{ kind: 'notice', level: 'info', text, block }] : [];
}
