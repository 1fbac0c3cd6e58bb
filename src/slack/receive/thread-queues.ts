import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../domain/errors.js';
import type { InboxMessage, SlackInbox, ThreadRef } from '../../store/slack-inbox.js';
import type { FullDisk } from './full-disk.js';
import type { MessageHandler } from './message-handler.js';
import { type KnownThreads, purposeOf } from './purpose.js';
import type { ReadBack } from './read-back.js';
import type { Receiving } from './receiving.js';

const ROOT_POLL_MS = 200;
/** A root is confirmed in moments, unless Slack is in trouble, when there is no point in looking often. */
const FRESH_MS = 30_000;
const RETRY_MS = 2000;

interface Options extends Receiving {
  inbox: SlackInbox;
  known: KnownThreads;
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
    const { store, known, readBack, handler, fullDisk, signal } = this.options;
    const purpose = purposeOf(message, known);
    if (purpose.type === 'undecided') {
      const isFresh = Date.now() - Number(message.ts) * 1000 < FRESH_MS;
      return delay(isFresh ? ROOT_POLL_MS : RETRY_MS, undefined, { signal });
    }
    if (purpose.type === 'reply' && readBack.holds(purpose.session.id)) {
      return readBack.hurry(purpose.session.id);
    }
    return handler.handle(message, purpose).catch((error: unknown) => {
      // It was stored just before the disk filled, so its sender has not heard of that.
      if (store.disk.isFull) fullDisk.take(message, purpose);
      throw error;
    });
  }
}
