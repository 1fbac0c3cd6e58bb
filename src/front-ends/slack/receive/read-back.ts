import { setTimeout as delay } from 'node:timers/promises';
import { type Finding, messageOf } from '../../../domain/errors.js';
import type { Session, SessionId } from '../../../domain/session.js';
import { isUnreadable, pagesOf, reasonOf } from '../api.js';
import { markedPage, noteTaken, type Taken } from '../metadata.js';
import type { SlackSession } from '../tables.js';
import { type InboxContext, type InboxMessage, parseMessage, type ThreadRef } from './inbox.js';

const METHOD = 'conversations.replies';
/** The sweep leaves this many calls in the budget, for threads in which someone is waiting. */
const SPARE_CALLS = 5;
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
}

/** Slack keeps no events for a socket that is away, so after each gap the threads themselves are read. */
export class ReadBack {
  private readonly gaps = new Map<SessionId, Gap>();
  private sweeping = false;

  constructor(private readonly context: InboxContext) {}

  /** Takes every open thread to be unread. */
  suspectAll(): void {
    const running = (session: Session): number => Number(session.state === 'running');
    const sessions = this.context.tables.sessions
      .open()
      .sort((a, b) => running(b) - running(a) || b.activeAt - a.activeAt);
    this.gaps.clear();
    for (const { id } of sessions) this.suspect(id);
  }

  suspect(sessionId: SessionId): void {
    this.gaps.set(sessionId, { holding: true, failures: 0, retryAt: 0 });
  }

  isSuspect(sessionId: SessionId): boolean {
    return this.gaps.has(sessionId);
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

  /** Reads the unread threads one by one, in the background, until none is left. */
  async sweep(): Promise<void> {
    const { api, tables, log, signal } = this.context;
    if (this.sweeping) return;
    this.sweeping = true;
    while (this.gaps.size > 0 && !signal.aborted) {
      try {
        const wait = api.budgets.wait(METHOD, undefined, SPARE_CALLS);
        const isDue = ([id, gap]: [SessionId, Gap]): boolean =>
          !gap.reading && gap.retryAt <= performance.now() && !awaitsThread(tables.sessions.get(id));
        const due = wait === 0 ? [...this.gaps].find(isDue) : undefined;
        if (due) await this.read(...due);
        else await delay(wait || SWEEP_POLL_MS, undefined, { signal });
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
    // A gap that opened during the read is another one, and stays.
    if (this.gaps.get(sessionId) === gap) this.gaps.delete(sessionId);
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

function awaitsThread(session?: SlackSession): boolean {
  return session !== undefined && !session.threadTs && !session.endedAt;
}
