import { z } from 'zod';
import type { Caller } from '../../../api/engine.js';
import { commandLineIn } from '../../../api/verbs.js';
import type { WatchSettings } from '../../../config/settings.js';
import { roleOf } from '../../../policy/roles.js';
import type { Database } from '../../../store/database.js';
import { type BotUser, callerIn, isListed, type SlackContext } from '../context.js';
import type { Taken } from '../metadata.js';
import type { People } from '../people.js';
import { hasTaken, type MessageRef, type SlackSession } from '../tables.js';
import { type Content, contentOf, contentSchema } from './content.js';

/** Keeps each call of `prune` short. */
const PRUNE_BATCH = 2000;

/** A message with any other subtype is Slack's own, or hidden. `reply_broadcast` is an older name. */
const TYPED_SUBTYPES = [
  'file_share',
  'thread_broadcast',
  'reply_broadcast',
  'me_message',
  'bot_message',
] as const;

const personsMessage = contentSchema.extend({
  type: z.enum(['message', 'app_mention']).default('message'),
  subtype: z.enum(TYPED_SUBTYPES).nullish(),
  bot_id: z.string().nullish(),
  hidden: z.literal(false).optional(),
  ts: z.string().regex(/^\d+\.\d+$/),
  thread_ts: z.string().nullish(),
  parent_user_id: z.string().nullish(),
  edited: z.object({}).nullish(),
});

const author = z.object({ user: z.string() });
const envelope = z.object({ channel: z.string() });

const change = z.object({
  subtype: z.literal('message_changed'),
  message: z.looseObject({ text: z.string().optional() }),
  previous_message: z.object({ text: z.string() }).optional(),
});

export interface ThreadRef {
  channel: string;
  /** The root's `ts`. A top-level message is the root of its own thread. */
  threadTs: string;
}

/** A person's message, as Slack gave it. */
export interface InboxMessage extends MessageRef, ThreadRef, Content {
  user: string;
  /** The app that has posted it, in the name of a person or of its own bot. */
  app?: { id: string; name?: string };
  /** It has set off this watch, and all that it says is among its `quotes`. */
  watch?: WatchSettings;
  /** It links to another message, whose preview Slack adds a moment later. Until this time it waits for that. */
  previewDueAt?: number;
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

export interface InboxContext extends SlackContext {
  inbox: SlackInbox;
  botUser: BotUser;
  people: People;
  awaitsRoot(channel: string): boolean;
  /** Has the thread's stored messages handled. It may be called inside a transaction. */
  wake(thread: ThreadRef): void;
  /** Stores messages of one thread that were read back. */
  onReplies(messages: InboxMessage[], taken: Taken): Promise<void>;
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
    const { channel, ts, threadTs, edited } = message;
    if (this.isPruned(message)) return false;
    const sql = `INSERT INTO slack_inbox (channel, ts, thread_ts, received_at, edited, undecided, doc)
                 VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
    const doc = JSON.stringify(message);
    return (
      this.db.run(sql, channel, ts, threadTs, Date.now(), Number(edited), Number(undecided), doc).changes > 0
    );
  }

  /** The thread's earliest message that is neither processed nor parked. */
  next({ channel, threadTs }: ThreadRef): InboxMessage | undefined {
    return this.unprocessed(
      channel,
      `thread_ts = ? AND doc ->> 'parked' IS NULL ORDER BY ts LIMIT 1`,
      threadTs,
    )[0];
  }

  /** The message, unless it is processed. */
  get({ channel, ts }: MessageRef): InboxMessage | undefined {
    return this.unprocessed(channel, 'ts = ?', ts)[0];
  }

  hasTaken(message: MessageRef): boolean {
    return hasTaken(this.db, message);
  }

  /** Whether it is older than what the inbox remembers of its thread. */
  isPruned(message: MessageRef & ThreadRef): boolean {
    return message.ts <= this.progressIn(message).pruned_through;
  }

  isProcessed(message: InboxMessage): boolean {
    const sql = 'SELECT 1 FROM slack_inbox WHERE channel = ? AND ts = ? AND doc IS NULL';
    return this.isPruned(message) || !!this.db.get(sql, message.channel, message.ts);
  }

  /** Does nothing to a message that is processed. */
  replace(message: InboxMessage): void {
    const sql = 'UPDATE slack_inbox SET doc = ? WHERE channel = ? AND ts = ? AND doc IS NOT NULL';
    this.db.run(sql, JSON.stringify(message), message.channel, message.ts);
  }

  /** One person's parked messages in a thread, oldest first. */
  parked({ channel, threadTs, user }: ThreadRef & { user: string }): InboxMessage[] {
    const condition = `thread_ts = ? AND doc ->> 'parked' AND doc ->> 'user' = ? ORDER BY ts`;
    return this.unprocessed(channel, condition, threadTs, user);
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

  private unprocessed(channel: string, condition: string, ...values: string[]): InboxMessage[] {
    const sql = `SELECT doc FROM slack_inbox WHERE channel = ? AND doc IS NOT NULL AND ${condition}`;
    return this.db.all<{ doc: string }>(sql, channel, ...values).map((row) => JSON.parse(row.doc));
  }

  private progressIn({ channel, threadTs }: ThreadRef): { read_through: string; pruned_through: string } {
    const sql = 'SELECT read_through, pruned_through FROM slack_threads WHERE channel = ? AND thread_ts = ?';
    return this.db.get(sql, channel, threadTs) ?? { read_through: '', pruned_through: '' };
  }
}

export function isDirect(channel: string): boolean {
  return channel.startsWith('D');
}

/** What a person wrote, from an event or from a thread's history. Nothing for any other kind of message. */
export function parseMessage(raw: unknown, channel: string, botUserId?: string): InboxMessage | undefined {
  if (botUserId && author.safeParse(raw).data?.user === botUserId) return undefined;
  const message = personsMessage.safeParse(raw).data;
  const user = message?.user ?? message?.bot_id;
  if (!message || !user || user === 'USLACKBOT') return undefined;
  return {
    channel,
    ts: message.ts,
    threadTs: message.thread_ts ?? message.ts,
    user,
    parentUser: message.parent_user_id ?? undefined,
    ...contentOf(message),
    app: message.bot_id
      ? { id: message.bot_id, name: message.username ?? message.bot_profile?.name ?? undefined }
      : undefined,
    addressed: message.type === 'app_mention' || isDirect(channel),
    edited: Boolean(message.edited),
  };
}

/** The message that an event brings: a new one, an edit, or one to which Slack has added the previews of its links. */
export function parseEvent(
  event: unknown,
  botUserId?: string,
): { message: InboxMessage; isPreview?: boolean } | undefined {
  const channel = envelope.safeParse(event).data?.channel;
  const changed = change.safeParse(event).data;
  const message = channel && parseMessage(changed ? changed.message : event, channel, botUserId);
  if (!message) return undefined;
  if (!changed) return { message };

  // Slack also reports a change when it counts a reply.
  if (message.edited && changed.message.text !== changed.previous_message?.text) return { message };
  return message.quotes && { message, isPreview: true };
}

export type Purpose =
  | { type: 'reply'; session: SlackSession }
  /** Its thread may be a session's whose root Slack has not confirmed yet. */
  | { type: 'undecided' }
  /** It speaks to Hero outside any session. */
  | { type: 'opening' }
  | { type: 'watched'; watch: WatchSettings }
  | { type: 'chatter' };

/** What a message is for. Asked when it arrives, and again when its turn comes. */
export function purposeOf(message: InboxMessage, context: InboxContext): Purpose {
  const { tables, inbox, settings, botUser } = context;
  const { channel, threadTs, user, addressed, app, watch } = message;
  if (watch) return { type: 'watched', watch };
  const session = threadTs === message.ts ? undefined : tables.sessions.inThread(channel, threadTs);
  // Only the list tells a person who posts through an app from that app's own bot.
  if (app && roleOf(user, settings(), session) === 'stranger') return { type: 'chatter' };
  if (threadTs === message.ts) {
    const inRepoChannel = tables.repoOf(channel, settings().repos) !== undefined;
    const isPrompt = inRepoChannel && isListed(user, settings()) && !isToColleague(message, botUser);
    return { type: addressed || isPrompt ? 'opening' : 'chatter' };
  }

  if (session && isToColleague(message, botUser)) return { type: 'chatter' };
  const callsAnew = session?.endedAt && addressed && !isDirect(channel);
  if (session && !callsAnew && speaksTo(session, message)) return { type: 'reply', session };
  if (!session && context.awaitsRoot(channel)) return { type: 'undecided' };
  return { type: addressed || inbox.parked(message).length > 0 ? 'opening' : 'chatter' };
}

/** Whether it begins by mentioning a person, a group or the channel, and nowhere mentions Hero. */
export function isToColleague({ text, addressed, channel }: InboxMessage, botUser: BotUser): boolean {
  const callsHero = isDirect(channel) ? botUser.isMentionedIn(text) : addressed;
  return !callsHero && /^[\s*_~]*<(@|!(?!date\^))/.test(text);
}

/** A `sharedThread` was a conversation between people first, and they go on talking to each other there. */
function speaksTo(session: SlackSession, { user, text, addressed }: InboxMessage): boolean {
  if (!session.origin?.thread?.sharedThread || addressed || commandLineIn(text)) return true;
  return !session.endedAt && (user === session.owner || session.guests?.includes(user) === true);
}
