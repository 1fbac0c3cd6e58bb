import { z } from 'zod';
import { commandLineIn } from '../../../api/verbs.js';
import type { SlackContext } from '../context.js';
import { isListed } from '../context.js';
import type { SlackSession } from '../tables.js';
import type { InboxMessage, SlackInbox } from './inbox.js';

/** A message with any other subtype is Slack's own, a bot's, or hidden. */
const TYPED_SUBTYPES = ['file_share', 'thread_broadcast', 'me_message'] as const;

const sharedFile = z.object({
  name: z.string().nullish(),
  size: z.number().nullish(),
  url_private_download: z.string().nullish(),
  url_private: z.string().nullish(),
});

const personsMessage = z.object({
  type: z.enum(['message', 'app_mention']).default('message'),
  subtype: z.enum(TYPED_SUBTYPES).nullish(),
  bot_id: z.null().optional(),
  hidden: z.literal(false).optional(),
  user: z.string().refine((user) => user !== 'USLACKBOT'),
  ts: z.string().regex(/^\d+\.\d+$/),
  thread_ts: z.string().nullish(),
  parent_user_id: z.string().nullish(),
  text: z.string().default(''),
  blocks: z.unknown().optional(),
  files: z.array(sharedFile).nullish(),
  edited: z.object({}).nullish(),
});

const envelope = z.object({ channel: z.string() });

const change = z.object({
  subtype: z.literal('message_changed'),
  message: z.unknown(),
  previous_message: z.object({ text: z.string() }).optional(),
});

export function isDirect(channel: string): boolean {
  return channel.startsWith('D');
}

/** What a person wrote, from an event or from a thread's history. Nothing for any other kind of message. */
export function parseMessage(raw: unknown, channel: string): InboxMessage | undefined {
  const message = personsMessage.safeParse(raw).data;
  if (!message) return undefined;
  return {
    channel,
    ts: message.ts,
    threadTs: message.thread_ts ?? message.ts,
    user: message.user,
    parentUser: message.parent_user_id ?? undefined,
    text: message.text,
    blocks: message.blocks,
    files: (message.files ?? []).map((file) => ({
      name: file.name ?? 'file',
      size: file.size ?? undefined,
      url: file.url_private_download ?? file.url_private ?? undefined,
    })),
    addressed: message.type === 'app_mention' || isDirect(channel),
    edited: Boolean(message.edited),
  };
}

/** The message that an event brings, new or edited. */
export function parseEvent(event: unknown): InboxMessage | undefined {
  const channel = envelope.safeParse(event).data?.channel;
  if (!channel) return undefined;
  const changed = change.safeParse(event).data;
  if (!changed) return parseMessage(event, channel);

  // Slack also reports a change when it unfurls a link or counts a reply.
  const message = parseMessage(changed.message, channel);
  const rewritten = message?.edited && message.text !== changed.previous_message?.text;
  return rewritten ? message : undefined;
}

export type Purpose =
  | { type: 'reply'; session: SlackSession }
  /** Its thread may be a session's whose root Slack has not confirmed yet. */
  | { type: 'undecided' }
  /** It speaks to Hero outside any session. */
  | { type: 'opening' }
  | { type: 'chatter' };

export interface KnownThreads extends SlackContext {
  inbox: SlackInbox;
  awaitsRoot(channel: string): boolean;
}

/** What a message is for. Asked when it arrives, and again when its turn comes. */
export function purposeOf(message: InboxMessage, known: KnownThreads): Purpose {
  const { tables, inbox, settings } = known;
  const { channel, threadTs, user, addressed } = message;
  if (threadTs === message.ts) {
    const inRepoChannel = tables.repoOf(channel, settings().repos) !== undefined;
    return { type: addressed || (inRepoChannel && isListed(user, settings())) ? 'opening' : 'chatter' };
  }

  const session = tables.sessions.inThread(channel, threadTs);
  const callsAnew = session?.endedAt && addressed && !isDirect(channel);
  if (session && !callsAnew && speaksTo(session, message)) return { type: 'reply', session };
  if (!session && known.awaitsRoot(channel)) return { type: 'undecided' };
  return { type: addressed || inbox.parked(message).length > 0 ? 'opening' : 'chatter' };
}

/** In a thread that people had first, they go on talking to each other. */
function speaksTo(session: SlackSession, { user, text, addressed }: InboxMessage): boolean {
  if (!session.sharedThread || addressed || commandLineIn(text)) return true;
  const drives = user === session.owner || session.guests?.includes(user) === true;
  return drives && !session.endedAt && !/^\s*<[@!]/.test(text);
}
