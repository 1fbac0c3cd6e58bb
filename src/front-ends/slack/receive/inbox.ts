import type { Caller } from '../../../api/engine.js';
import type { Database } from '../../../store/database.js';
import type { SlackContext } from '../context.js';
import { callerIn } from '../context.js';
import type { MessageRef } from '../tables.js';

/** Keeps each call of `prune` short. */
const PRUNE_BATCH = 2000;

export interface ThreadRef {
  channel: string;
  /** The root's `ts`. A top-level message is the root of its own thread. */
  threadTs: string;
}

export interface SharedFile {
  name: string;
  size?: number;
  /** Slack gives none for a file that the bot may not see. */
  url?: string;
}

/** A person's message, as Slack gave it. */
export interface InboxMessage extends MessageRef, ThreadRef {
  user: string;
  text: string;
  blocks?: unknown;
  files: SharedFile[];
  /** Whether it mentions the bot or is a direct message. */
  addressed: boolean;
  /** Whether this is no longer the text that was first sent. */
  edited: boolean;
  /** Who wrote the thread's root, if this is a reply. */
  parentUser?: string;
  /** Why Hero may have carried it out before. See `Caller`. */
  doubt?: string;
  /** It held a credential, so it is stored as a tombstone: redacted, and never delivered. */
  heldCredential?: boolean;
  /** It is out of its queue until its author says which repo is meant. */
  parked?: boolean;
  /** Hero has begun to ask that, so the question may be in Slack already. */
  asked?: boolean;
  /** The message in which it did. */
  questionTs?: string;
  /** The answer, and when it was given. */
  chosen?: { repo: string; at: number };
}

export function traceOf({ channel, ts }: MessageRef): string {
  return `slack:${channel}:${ts}`;
}

export function callerOf(message: InboxMessage, context: SlackContext): Caller {
  const { user, channel, ts, heldCredential, doubt, chosen } = message;
  const sentAt = chosen?.at ?? Math.floor(Number(ts) * 1000);
  return {
    ...callerIn(channel, user, traceOf(message), context),
    source: { channel, ts },
    heldCredential,
    doubt,
    sentAt,
  };
}

/** Slack messages that wait to be processed, and the memory of those that were. */
export class SlackInbox {
  constructor(private readonly db: Database) {}

  /** False if the message was seen before. */
  add(message: InboxMessage, undecided = false): boolean {
    const { channel, ts, threadTs } = message;
    if (ts <= this.progressIn(message).pruned_through) return false;
    const { changes } = this.db.run(
      `INSERT INTO slack_inbox (channel, ts, thread_ts, received_at, edited, undecided, doc) VALUES (?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT DO NOTHING`,
      channel,
      ts,
      threadTs,
      Date.now(),
      Number(message.edited),
      Number(undecided),
      JSON.stringify(message),
    );
    return changes > 0;
  }

  /** The thread's earliest message that is neither processed nor parked. */
  next({ channel, threadTs }: ThreadRef): InboxMessage | undefined {
    const row = this.db.get<{ doc: string }>(
      `SELECT doc FROM slack_inbox
       WHERE channel = ? AND thread_ts = ? AND doc IS NOT NULL AND doc ->> 'parked' IS NULL ORDER BY ts LIMIT 1`,
      channel,
      threadTs,
    );
    return row && JSON.parse(row.doc);
  }

  /** The message, unless it is processed. */
  get({ channel, ts }: MessageRef): InboxMessage | undefined {
    const sql = 'SELECT doc FROM slack_inbox WHERE channel = ? AND ts = ? AND doc IS NOT NULL';
    const row = this.db.get<{ doc: string }>(sql, channel, ts);
    return row && JSON.parse(row.doc);
  }

  /** Whether the bot has taken the message, as against having stored it in case. */
  hasTaken({ channel, ts }: MessageRef): boolean {
    return !!this.db.get(
      'SELECT 1 FROM slack_inbox WHERE channel = ? AND ts = ? AND NOT undecided',
      channel,
      ts,
    );
  }

  isProcessed(message: InboxMessage): boolean {
    const sql = 'SELECT 1 FROM slack_inbox WHERE channel = ? AND ts = ? AND doc IS NULL';
    return (
      message.ts <= this.progressIn(message).pruned_through || !!this.db.get(sql, message.channel, message.ts)
    );
  }

  /** Does nothing to a message that is processed. */
  replace(message: InboxMessage): void {
    const sql = 'UPDATE slack_inbox SET doc = ? WHERE channel = ? AND ts = ? AND doc IS NOT NULL';
    this.db.run(sql, JSON.stringify(message), message.channel, message.ts);
  }

  /** One person's parked messages in a thread, oldest first. */
  parked({ channel, threadTs, user }: ThreadRef & { user: string }): InboxMessage[] {
    const sql = `SELECT doc FROM slack_inbox WHERE channel = ? AND thread_ts = ? AND doc IS NOT NULL
                 AND doc ->> 'parked' AND doc ->> 'user' = ? ORDER BY ts`;
    return this.db.all<{ doc: string }>(sql, channel, threadTs, user).map((row) => JSON.parse(row.doc));
  }

  waitingThreads(): ThreadRef[] {
    return this.db.all(
      'SELECT DISTINCT channel, thread_ts AS threadTs FROM slack_inbox WHERE doc IS NOT NULL',
    );
  }

  finish({ channel, ts }: MessageRef): void {
    this.db.run('UPDATE slack_inbox SET doc = NULL WHERE channel = ? AND ts = ?', channel, ts);
  }

  /** True only for the first edit of a stored message. */
  noteEdit({ channel, ts }: MessageRef): boolean {
    const sql = 'UPDATE slack_inbox SET edited = 1 WHERE channel = ? AND ts = ? AND NOT edited';
    return this.db.run(sql, channel, ts).changes > 0;
  }

  /** The `ts` after which the thread may hold messages that were never seen. */
  readThrough(thread: ThreadRef): string {
    return this.progressIn(thread).read_through || thread.threadTs;
  }

  setReadThrough({ channel, threadTs }: ThreadRef, ts: string): void {
    this.db.run(
      `INSERT INTO slack_threads (channel, thread_ts, read_through) VALUES (?, ?, ?)
       ON CONFLICT DO UPDATE SET read_through = max(read_through, excluded.read_through)`,
      channel,
      threadTs,
      ts,
    );
  }

  /** Removes a batch of processed or parked rows that came before `time`. Their messages still count as seen. */
  prune(time: number): void {
    this.db.transaction(() => {
      this.db.run(
        `UPDATE slack_inbox SET doc = NULL WHERE doc IS NOT NULL AND doc ->> 'parked' AND received_at < ?`,
        time,
      );
      const removed = this.db.all<{ channel: string; thread_ts: string; ts: string }>(
        `DELETE FROM slack_inbox
         WHERE rowid IN (SELECT rowid FROM slack_inbox WHERE doc IS NULL AND received_at < ? LIMIT ?)
         RETURNING channel, thread_ts, ts`,
        time,
        PRUNE_BATCH,
      );
      for (const row of removed) {
        this.db.run(
          `INSERT INTO slack_threads (channel, thread_ts, pruned_through) VALUES (:channel, :thread_ts, :ts)
           ON CONFLICT DO UPDATE SET pruned_through = max(pruned_through, excluded.pruned_through)`,
          row,
        );
      }
    });
  }

  private progressIn({ channel, threadTs }: ThreadRef): { read_through: string; pruned_through: string } {
    const sql = 'SELECT read_through, pruned_through FROM slack_threads WHERE channel = ? AND thread_ts = ?';
    return this.db.get(sql, channel, threadTs) ?? { read_through: '', pruned_through: '' };
  }
}
