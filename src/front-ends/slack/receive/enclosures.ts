// What goes to a session beside the words of a message: its files, what it forwards, and the thread above it.

import { z } from 'zod';
import type { Caller } from '../../../api/engine.js';
import { type ErrorData, HeroError } from '../../../domain/errors.js';
import type { Session } from '../../../domain/session.js';
import { refusalFor, roleOf } from '../../../policy/roles.js';
import type { QuotedMessage } from '../../../policy/untrusted.js';
import { pagesOf, reasonOf } from '../api.js';
import { type Content, contentSchema, isForward, type Quote, quotedMessage } from './content.js';
import { downloadAll } from './downloads.js';
import { type InboxContext, type InboxMessage, traceOf } from './inbox.js';

/** Further people go by their member ids. */
const MOST_LOOK_UPS = 20;

export const TAKES_NO_FILES =
  "A command takes no files or forwarded messages. Attach them to a plain reply in the session's thread.";

const pageSchema = z.object({ messages: z.array(contentSchema.extend({ ts: z.string() })) });

type Enclosures = Pick<Caller, 'attachments' | 'missingFiles' | 'earlier' | 'transcript'>;
type Quoted = Required<Pick<Content, 'quotes' | 'files'>>;

const NOTHING: Quoted = { quotes: [], files: [] };

export function hasEnclosures({ files, quotes }: InboxMessage): boolean {
  return files.length > 0 || quotes !== undefined;
}

/** Unlike a link's preview, these were put there on purpose, so their sender is told if they are left out. */
export function hasFilesOrForwards({ files, quotes = [] }: InboxMessage): boolean {
  return files.length > 0 || quotes.some(isForward);
}

/**
 * With `thread`, it brings what was said there since Hero was last called into it. Call it only for a sender who may
 * send these. A failure is handed on, for the engine to refuse the message with.
 */
export async function enclosuresOf(
  message: InboxMessage,
  { thread, forShell }: { thread: boolean; forShell?: boolean },
  context: InboxContext,
): Promise<Enclosures> {
  const above = thread ? await orFailure(threadAbove(message, context)) : NOTHING;
  const { quotes: said, files: shared } = 'code' in above ? NOTHING : above;
  const files = [...message.files, ...shared];
  const quotes = [...said, ...(message.quotes ?? []).filter((quote) => !forShell || isForward(quote))];
  const [downloads, earlier] = await Promise.all([
    orFailure(downloadAll(files, context)),
    'code' in above ? above : named([...quotes, ...(forShell ? [] : mentionsIn(message, context))], context),
  ]);
  context.signal.throwIfAborted();
  if ('code' in downloads) return { attachments: downloads, earlier };
  const { attachments, missingFiles, spoken } = downloads;
  if (files.length + quotes.length === 0 && Array.isArray(earlier)) return { earlier };
  return { attachments, missingFiles, earlier, transcript: spoken.join('\n\n') || undefined };
}

function orFailure<Result>(work: Promise<Result>): Promise<Result | ErrorData> {
  return work.catch((error: unknown) => (error instanceof HeroError ? error.data : Promise.reject(error)));
}

/** Oldest first. The files of the root come first, since that is the report, and then the newest. */
async function threadAbove(message: InboxMessage, context: InboxContext): Promise<Quoted> {
  const { channel, threadTs, ts } = message;
  const { botUser, inbox, tables } = context;
  const botUserId = await botUser.id();
  const holder = tables.sessions.inThread(channel, threadTs);
  const goesOn = holder !== undefined && !holder.endedAt;
  // The root heads every page.
  const found = new Map<string, Quoted>();
  const mentions: string[] = [];
  try {
    const args = { channel, ts: threadTs, latest: ts };
    for await (const { messages } of pagesOf(context, 'conversations.replies', args, pageSchema)) {
      for (const each of messages.filter((one) => one.ts < ts && one.user !== botUserId)) {
        const place = { channel, threadTs, ts: each.ts };
        const wasSaidToIt =
          goesOn && (inbox.hasTaken(place) || inbox.isPruned(place)) && drives(each.user, holder, context);
        if (!wasSaidToIt) found.set(each.ts, quotedMessage(each));
        else if (botUser.isMentionedIn(each.text ?? '')) mentions.push(each.ts);
      }
    }
  } catch (cause) {
    throw new HeroError(
      'unavailable',
      `Hero could not read this thread (${reasonOf(cause)}), so ${goesOn ? 'your message was not delivered' : 'nothing was started'}. Mention it again, or run \`/hero doctor\`.`,
      { cause },
    );
  }
  const calledAt = await lastQueued(channel, mentions, context);
  const fresh = [...found].filter(([at]) => at > calledAt).map(([, each]) => each);
  const [first, ...rest] = fresh.map(({ files }) => files);
  return {
    quotes: fresh.flatMap(({ quotes }) => quotes).filter(({ text }) => text !== ''),
    files: [first ?? [], ...rest.reverse()].flat(),
  };
}

/** The session has all that stands above this mention. One that was a command, or was dropped or refused, brought nothing. */
async function lastQueued(channel: string, mentions: string[], { engine }: InboxContext): Promise<string> {
  for (const ts of mentions.toReversed()) {
    const query = { traceId: traceOf({ channel, ts }), kinds: ['input.queued', 'input.refused'] };
    if ((await engine.read('entries', query)).at(-1)?.event.kind === 'input.queued') return ts;
  }
  return '';
}

function drives(user: string | null | undefined, session: Session, { settings }: InboxContext): boolean {
  return !!user && !refusalFor(roleOf(user, settings(), session), 'guest', user);
}

/** Its sender saw names where the text has ids. A name is its bearer's own words, so it goes with the quotes. */
function mentionsIn({ text }: InboxMessage, { botUser }: InboxContext): Quote[] {
  const ids = new Set([...text.matchAll(/<@(\w+)>/g)].flatMap(([, id]) => id ?? []));
  return [...ids].filter((id) => id !== botUser.known).map((user) => ({ user, text: '' }));
}

async function named(quotes: Quote[], { people }: InboxContext): Promise<QuotedMessage[]> {
  const unknown = new Set(quotes.flatMap(({ user, author }) => (user && !author ? user : [])));
  const ids = [...unknown].slice(-MOST_LOOK_UPS);
  const names = new Map(
    await Promise.all(ids.map(async (id) => [id, (await people.get(id))?.name] as const)),
  );
  return quotes.flatMap(({ user, author = names.get(user ?? ''), via, text }) => {
    if (text === '' && !author) return [];
    const who = author && user ? `${author} (${user})` : (author ?? user ?? 'unknown');
    return { author: via ? `${who}, ${via}` : who, text: text || `(mentioned above as @${user})` };
  });
}
