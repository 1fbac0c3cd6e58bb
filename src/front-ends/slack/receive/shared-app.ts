import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../../domain/errors.js';
import { pagesOf } from '../api.js';
import { type CatchUp, historyPage } from '../channels/catch-up.js';
import type { SlackContext } from '../context.js';
import type { Connection } from './connection.js';
import type { InboxMessage, SlackInbox } from './inbox.js';
import type { ReadBack } from './read-back.js';

const SWEEP_MS = 10_000;
/** How far back a channel is read for its threads' roots. An older thread is read itself. */
const HISTORY_PAGES = 3;

interface Options extends SlackContext {
  inbox: SlackInbox;
  readBack: ReadBack;
  catchUp: CatchUp;
  connection(): Connection;
}

/** Slack gives each event to only one of an app's connections. While there are others, Hero reads the threads itself. */
export class SharedApp {
  private sweeping = false;

  constructor(private readonly options: Options) {}

  onConnected(): void {
    if (!this.sweeping) void this.sweepWhileShared();
  }

  /** An earlier reply may have gone to the other connection, and must run first. */
  onEvent({ channel, threadTs }: InboxMessage): void {
    const { tables, readBack, connection } = this.options;
    const session = connection().hasOthers ? tables.sessions.inThread(channel, threadTs) : undefined;
    if (session) readBack.suspect(session.id);
  }

  private async sweepWhileShared(): Promise<void> {
    const { catchUp, connection, log, signal } = this.options;
    this.sweeping = true;
    for (let round = 0; connection().hasOthers; round++) {
      await delay(SWEEP_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      if (round % 2 === 1 && !catchUp.isRunning) catchUp.afterGap();
      await this.sweep().catch((error: unknown) =>
        log.debug(`Could not sweep the threads: ${messageOf(error)}`),
      );
    }
    this.sweeping = false;
  }

  /** One call for a channel tells which of its threads have news. */
  private async sweep(): Promise<void> {
    const { tables, inbox, readBack } = this.options;
    const open = tables.sessions.open().filter(({ threadTs }) => threadTs);

    for (const channel of new Set(open.map((session) => session.channel))) {
      const here = open.filter((session) => session.channel === channel);
      const roots = here.flatMap(({ threadTs }) => threadTs ?? []);
      const latest = await this.latestReplies(channel, roots).catch(() => undefined);
      for (const { id, threadTs = '' } of here) {
        const newest = latest?.get(threadTs);
        const isRead = newest !== undefined && newest <= inbox.readThrough({ channel, threadTs });
        if (!isRead && !readBack.isSuspect(id)) readBack.suspect(id);
      }
      void readBack.sweep();
    }
  }

  private async latestReplies(channel: string, roots: string[]): Promise<Map<string, string>> {
    const latest = new Map<string, string>();
    let pages = 0;
    for await (const { messages } of pagesOf(
      this.options,
      'conversations.history',
      { channel },
      historyPage,
    )) {
      for (const { ts, latest_reply = '' } of messages) latest.set(ts, latest_reply);
      if (++pages === HISTORY_PAGES || roots.every((ts) => latest.has(ts))) break;
    }
    return latest;
  }
}
