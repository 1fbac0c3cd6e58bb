import { setTimeout as delay } from 'node:timers/promises';
import { type Finding, messageOf } from '../../../domain/errors.js';
import type { SessionId } from '../../../domain/session.js';
import { isUnreadable, pagesOf, reasonOf } from '../api.js';
import { latestReplies } from '../channels/history.js';
import { markedPage, noteTaken, type Taken } from '../metadata.js';
import type { SlackSession } from '../tables.js';
import { type InboxContext, type InboxMessage, parseMessage, type ThreadRef } from './inbox.js';

const METHOD = 'conversations.replies';
/** The sweep leaves this many calls in the budget, for threads in which someone is waiting. */
const SPARE_CALLS = 5;
/** A thread that is known to hold an unseen message leaves only this many. */
const SPARE_CALLS_FOR_NEWS = 1;
/** Past this, a waiting reply matters more than its order among replies that may not exist. */
const LONGEST_HOLD_MS = 20_000;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;
const SWEEP_POLL_MS = 500;

/** A thread that may hold replies which never arrived. */
interface Gap {
  holding: boolean;
  failures: number;
  retryAt: number;
  error?: string;
  reading?: Promise<void>;
  /** As it was when the sweep first found it with a thread. */
  session?: SlackSession;
  /** What its channel's history has said, since the gap ended. Empty if that could not tell. */
  listed?: { latestReply?: string; hasNews?: boolean };
}

interface UnreadThread extends ThreadRef {
  session: SlackSession;
  gap: Gap;
}

/** Slack keeps no events for a socket that is away, so after each gap the threads themselves are read. */
export class ReadBack {
  private readonly gaps = new Map<SessionId, Gap>();
  private sweeping = false;

  constructor(private readonly context: InboxContext) {}

  /** Takes every open thread to be unread. */
  suspectAll(): void {
    this.gaps.clear();
    this.suspectOthers();
  }

  /** The same for those that are not waiting to be read already. */
  suspectOthers(): void {
    for (const { id } of this.context.tables.sessions.open()) if (!this.gaps.has(id)) this.suspect(id);
  }

  suspect(sessionId: SessionId): void {
    this.gaps.set(sessionId, { holding: true, failures: 0, retryAt: 0 });
  }

  /** Whether it has a channel's history still to read. */
  get needsHistory(): boolean {
    return this.sweeping && unlistedChannel(this.dueThreads()) !== undefined;
  }

  /** After a full disk, the threads that could not be stored need not wait out their back-off. */
  retryNow(): void {
    for (const gap of this.gaps.values()) gap.retryAt = 0;
  }

  /** Whether the session's replies must wait, because earlier ones may be unread. */
  holds(sessionId: SessionId): boolean {
    return this.gaps.get(sessionId)?.holding ?? false;
  }

  /** Reads this thread ahead of all others. Resolves when it no longer `holds`, which is never long. */
  async hurry(sessionId: SessionId): Promise<void> {
    const { signal } = this.context;
    const deadline = performance.now() + LONGEST_HOLD_MS;
    for (let gap = this.gaps.get(sessionId); gap; gap = this.gaps.get(sessionId)) {
      if (performance.now() >= deadline) {
        gap.holding = false;
        return;
      }
      const pause = delay(SWEEP_POLL_MS, undefined, { signal });
      await (gap.retryAt > performance.now() ? pause : Promise.race([this.read(sessionId, gap), pause]));
    }
  }

  /** Works through the unread threads in the background, one call at a time, until none is left. */
  async sweep(): Promise<void> {
    const { log, signal } = this.context;
    if (this.sweeping) return;
    this.sweeping = true;
    while (this.gaps.size > 0 && !signal.aborted) {
      try {
        await this.takeStep();
      } catch (error) {
        if (!signal.aborted) log.error(`Stopped reading threads back: ${messageOf(error)}`);
        break;
      }
    }
    this.sweeping = false;
  }

  findings(): Finding[] {
    const errors = [...this.gaps.values()].flatMap((gap) => gap.error ?? []);
    if (errors.length === 0) return [];
    const detail = `Replies sent while Hero was away may be missing from ${errors.length} of them: ${errors[0]}.`;
    const fix = 'Hero keeps trying to read them. If this lasts, check the network and the bot token.';
    return [{ level: 'warning', subject: 'Slack threads', detail, fix }];
  }

  /** Threads with news go first, then the channels that may show more of those, then the other threads. */
  private async takeStep(): Promise<void> {
    const { api, signal } = this.context;
    const due = this.dueThreads();
    const [next] = due.sort(byLikelihood);
    const hasNews = next?.gap.listed?.hasNews;
    const wait = api.budgets.wait(METHOD, undefined, hasNews ? SPARE_CALLS_FOR_NEWS : SPARE_CALLS);
    const unlisted = hasNews && wait === 0 ? undefined : unlistedChannel(due);
    if (unlisted) await this.list(...unlisted);
    else if (next && wait === 0) await this.read(next.session.id, next.gap);
    else await delay(wait || SWEEP_POLL_MS, undefined, { signal });
  }

  /** Also forgets the sessions that will never have a thread. */
  private dueThreads(): UnreadThread[] {
    return [...this.gaps].flatMap(([id, gap]) => {
      if (gap.reading || gap.retryAt > performance.now()) return [];
      if (!gap.session?.threadTs) gap.session = this.context.tables.sessions.get(id);
      const { session } = gap;
      if (session?.threadTs) return { session, gap, channel: session.channel, threadTs: session.threadTs };
      if (!session || session.endedAt) this.gaps.delete(id);
      return [];
    });
  }

  /**
   * A thread is spared only if nothing at all was added since it was last read. One whose newest message Hero
   * knows may hide a missed reply above that, so it is still read, after those with news.
   */
  private async list(channel: string, threads: UnreadThread[]): Promise<void> {
    const { tables, inbox, signal } = this.context;
    const roots = threads.map(({ threadTs }) => threadTs);
    const latest = await latestReplies(channel, roots, this.context).catch(() => undefined);
    signal.throwIfAborted();
    for (const thread of threads) {
      const { session, gap, threadTs } = thread;
      const ts = latest?.get(threadTs);
      gap.listed = {};
      if (ts === undefined) continue;
      if (ts <= inbox.readThrough(thread)) this.close(session.id, gap);
      const isKnown = ts === tables.sessions.get(session.id)?.lastTs || inbox.hasTaken({ channel, ts });
      gap.listed = { latestReply: ts, hasNews: !isKnown };
    }
  }

  /** A gap that opened meanwhile is another one, and stays. */
  private close(sessionId: SessionId, gap: Gap): void {
    if (this.gaps.get(sessionId) === gap) this.gaps.delete(sessionId);
  }

  private read(sessionId: SessionId, gap: Gap): Promise<void> {
    gap.reading ??= this.tryToClose(sessionId, gap).finally(() => {
      gap.reading = undefined;
    });
    return gap.reading;
  }

  private async tryToClose(sessionId: SessionId, gap: Gap): Promise<void> {
    const { tables, inbox, onReplies, log, signal } = this.context;
    try {
      const session = tables.sessions.get(sessionId);
      if (session?.threadTs) {
        const thread = { channel: session.channel, threadTs: session.threadTs };
        const { replies, taken, newest } = await repliesAfter(
          inbox.readThrough(thread),
          thread,
          this.context,
        );
        await onReplies(replies, taken);
        inbox.setReadThrough(thread, newest);
      }
    } catch (error) {
      if (signal.aborted) return;
      gap.error = reasonOf(error);
      if (gap.failures === 0) log.warn({ sessionId }, `Could not read a thread back: ${gap.error}`);
      gap.retryAt = performance.now() + Math.min(FIRST_RETRY_MS * 2 ** gap.failures++, LONGEST_RETRY_MS);
      if (!isUnreadable(error)) return;
    }
    this.close(sessionId, gap);
  }
}

/** What people wrote in a thread after `oldest`. All of it is read first, since an answer follows its reply. */
export async function repliesAfter(
  oldest: string,
  { channel, threadTs }: ThreadRef,
  context: InboxContext,
): Promise<{ replies: InboxMessage[]; taken: Taken; newest: string }> {
  // Without its id, a mention would pass for talk between people.
  const botUserId = await context.botUser.id();
  const found = { replies: [] as InboxMessage[], taken: new Map(), newest: oldest };
  const args = { channel, ts: threadTs, oldest, include_all_metadata: true };

  for await (const page of pagesOf(context, METHOD, args, markedPage)) {
    // Each page starts with the root, whatever `oldest` says.
    for (const raw of page.messages.filter(({ ts }) => ts > oldest && ts !== threadTs)) {
      const message = parseMessage(raw, channel, botUserId);
      if (message) found.replies.push({ ...message, threadTs });
      noteTaken(found.taken, raw, botUserId);
      if (raw.ts > found.newest) found.newest = raw.ts;
    }
  }
  return found;
}

/** A channel in which one call for its history may stand in for several, with those threads. */
function unlistedChannel(threads: UnreadThread[]): [channel: string, threads: UnreadThread[]] | undefined {
  const unlisted = threads.filter(({ gap }) => !gap.listed);
  const channels = unlisted.map(({ channel }) => channel);
  const shared = channels.find((channel, index) => channels.includes(channel, index + 1));
  return shared ? [shared, unlisted.filter(({ channel }) => channel === shared)] : undefined;
}

/** The likeliest to hold a missed reply come first. */
function byLikelihood(a: UnreadThread, b: UnreadThread): number {
  const by = (measure: (thread: UnreadThread) => number): number => measure(b) - measure(a);
  return (
    by(({ gap }) => Number(gap.listed?.hasNews ?? false)) ||
    by(({ gap }) => Number(!gap.listed?.latestReply)) ||
    by(({ session }) => Number(session.state === 'running')) ||
    by(({ gap }) => Number(gap.listed?.latestReply ?? 0)) ||
    by(({ session }) => session.activeAt)
  );
}
