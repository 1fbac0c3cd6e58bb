import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import type { Finding } from '../../../domain/errors.js';
import { DAY_MS, HOUR_MS } from '../../../domain/time.js';
import { pagesOf, reasonOf, unlessUnreadable } from '../api.js';
import { isListed } from '../context.js';
import { noteTaken } from '../metadata.js';
import { type InboxContext, parseMessage } from '../receive/inbox.js';
import { repliesAfter } from '../receive/read-back.js';
import { historyOf } from './history.js';

/** The time up to which every message was heard, live or read back. */
const CURSOR = 'slack-heard-through';
/** Covers the time that a dead socket takes to show, and a clock that differs from Slack's. */
const MARGIN_MS = 60_000;
const LONGEST_GAP_MS = 7 * DAY_MS;
const AFTER_CLOCK_CHANGE_MS = HOUR_MS;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
const YIELD_MS = 200;
const KINDS = ['private_channel', 'im', 'public_channel', 'mpim'];

const channelsPage = z.object({
  channels: z.array(z.object({ id: z.string(), user: z.string().optional() })),
});

/** After a gap, reads the channels and direct messages that the bot is in, for what would have begun a session. */
export class CatchUp {
  /** The channels that were read since the newest gap. Missing while there is nothing to catch up on. */
  private done?: Set<string>;
  private gapEndedAt = 0;
  isRunning = false;
  private error?: string;
  private lastHeardAt?: number;

  /** While `mustYield`, it leaves the budget for channels' histories to the sessions' own threads. */
  constructor(
    private readonly context: InboxContext,
    private readonly mustYield: () => boolean,
  ) {
    const { cursors } = context.db;
    // What was written before Hero first ran was not meant for it.
    if (cursors.get(CURSOR) === undefined) cursors.set(CURSOR, Date.now());
  }

  /** Messages may have been missed until now. */
  afterGap(): void {
    this.done = new Set();
    this.gapEndedAt = Date.now();
    this.lastHeardAt = undefined;
    if (!this.isRunning) void this.run();
  }

  /** Called now and then. It vouches only for the call before, since the machine may have slept since. */
  tick(connected: boolean): void {
    const hearing = connected && !this.done;
    if (hearing && this.lastHeardAt) this.advance(this.lastHeardAt);
    this.lastHeardAt = hearing ? Date.now() : undefined;
  }

  findings(): Finding[] {
    if (!this.error) return [];
    const detail = `Messages and mentions sent while Hero was away may be unread: ${this.error}.`;
    const fix = 'Hero keeps trying to read them. If this lasts, check the network and the bot token.';
    return [{ level: 'warning', subject: 'Slack channels', detail, fix }];
  }

  private async run(): Promise<void> {
    const { log, signal } = this.context;
    this.isRunning = true;
    for (let failures = 0; this.done && !signal.aborted; ) {
      const { done } = this;
      try {
        await this.readAll(done);
        this.error = undefined;
        if (this.done !== done) continue;
        this.advance(this.gapEndedAt);
        this.done = undefined;
      } catch (error) {
        if (signal.aborted) break;
        this.error = reasonOf(error);
        if (failures === 0) log.warn(`Could not catch up on Slack's channels: ${this.error}`);
        const wait = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
        await delay(wait, undefined, { signal }).catch(() => {});
      }
    }
    this.isRunning = false;
  }

  private advance(time: number): void {
    const { cursors } = this.context.db;
    cursors.set(CURSOR, Math.max(this.heardThrough, time - MARGIN_MS));
  }

  /** A time in the future was noted by a clock that has since been set back, and vouches for nothing recent. */
  private get heardThrough(): number {
    const noted = this.context.db.cursors.get(CURSOR) ?? 0;
    return noted > Date.now() ? Date.now() - AFTER_CLOCK_CHANGE_MS : noted;
  }

  /** One channel that fails keeps none of the others waiting. */
  private async readAll(done: Set<string>): Promise<void> {
    await this.context.botUser.id();
    let failure: unknown;
    for (const types of KINDS) {
      if (types === 'mpim' && !(await this.context.botUser.hasScope('mpim:read'))) continue;
      for (const channel of await this.channels(types)) {
        if (done.has(channel)) continue;
        while (this.mustYield()) await delay(YIELD_MS, undefined, { signal: this.context.signal });
        try {
          await this.read(channel).catch(unlessUnreadable);
          done.add(channel);
        } catch (error) {
          this.context.signal.throwIfAborted();
          failure ??= error;
        }
      }
    }
    if (failure) throw failure;
  }

  /** One kind a call, so that a missing scope costs only its own kind. */
  private async channels(types: string): Promise<string[]> {
    const args = { types, exclude_archived: true };
    const ids: string[] = [];
    try {
      for await (const { channels } of pagesOf(this.context, 'users.conversations', args, channelsPage)) {
        for (const { id, user } of channels)
          if (!user || isListed(user, this.context.settings())) ids.push(id);
      }
    } catch (error) {
      unlessUnreadable(error);
    }
    return ids;
  }

  private async read(channel: string): Promise<void> {
    const { tables, settings, botUser, onReplies } = this.context;
    const botUserId = await botUser.id();
    const repo = tables.repoOf(channel, settings().repos);
    const since = Math.max(
      this.heardThrough,
      Date.now() - LONGEST_GAP_MS,
      (repo && tables.channelOf(repo)?.since) ?? 0,
    );
    const oldest = (since / 1000).toFixed(6);

    // Slack lists a reply only under its root, so the first page is read whole, however old its messages are.
    const roots = [];
    for await (const { messages } of historyOf(channel, this.context)) {
      roots.push(...messages.filter(({ ts, thread_ts = ts }) => thread_ts === ts));
      if (messages.some(({ ts }) => ts <= oldest)) break;
    }

    for (const root of roots.reverse()) {
      const message = root.ts > oldest ? parseMessage(root, channel, botUserId) : undefined;
      if (message) await onReplies([message], noteTaken(new Map(), root, botUserId));
      const session = tables.sessions.inThread(channel, root.ts);
      const readAsSession = session && !session.endedAt;
      if (readAsSession || (root.latest_reply ?? '') <= oldest) continue;
      await repliesAfter(oldest, { channel, threadTs: root.ts }, this.context)
        .then(({ replies, taken }) => onReplies(replies, taken))
        .catch(unlessUnreadable);
    }
  }
}
