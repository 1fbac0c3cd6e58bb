// A `[[watch]]` starts an agent under a message from a named bot or person.

import { setTimeout as delay } from 'node:timers/promises';
import { audit } from '../../../api/engine.js';
import type { WatchSettings } from '../../../config/settings.js';
import { sha256 } from '../../../domain/digest.js';
import { count } from '../../../domain/text.js';
import { limitReached, recentStarts } from '../../../policy/watch-limits.js';
import { explained, type SlackContext, sessionStartedIn } from '../context.js';
import { renderNotice } from '../render/notice.js';
import { enclosuresOf } from './enclosures.js';
import { type InboxMessage, traceOf } from './inbox.js';
import { postUnder, type ReceiveContext } from './private-replies.js';
import { typedText } from './typed-text.js';

/** How long a skip waits for the session whose thread is to count it. */
const START_MS = 30_000;
const CLOCK_SKEW_MS = 1000;

/**
 * The message as a watch takes it, if one does: none of it is a prompt. Only a message that begins a thread counts, so
 * nothing that is said in answer to Hero can start more.
 */
export function asWatched(
  message: InboxMessage,
  { tables, settings }: SlackContext,
): InboxMessage | undefined {
  const { channel, ts, threadTs, user, app, edited } = message;
  const candidates = settings().watches.filter(({ from }) => from === user || from === app?.id);
  if (candidates.length === 0 || ts !== threadTs || edited) return undefined;

  const own = { user, author: app?.name, text: typedText(message, { inputKind: 'prose' }) };
  const quotes = [own, ...(message.quotes ?? [])].filter(({ text }) => text !== '');
  const seen = [...quotes.map(({ text }) => text), ...message.files.map(({ name }) => name)]
    .join('\n')
    .toLowerCase();
  const watch = candidates.find(({ channel: name, match = '' }) => {
    const watched = tables.watchedChannels.get(name);
    const isNew = watched?.id === channel && Number(ts) * 1000 > watched.since - CLOCK_SKEW_MS;
    return (
      isNew &&
      match
        .toLowerCase()
        .split(/\s+/)
        .every((word) => seen.includes(word))
    );
  });
  const files = message.files.map((file) => ({ ...file, quoted: true }));
  return watch && { ...message, text: '', blocks: undefined, quotes, files, watch };
}

export async function handleWatched(
  message: InboxMessage,
  watch: WatchSettings,
  context: ReceiveContext,
): Promise<void> {
  const { engine, inbox, settings, signal } = context;
  const limit = admit(message, watch, context);
  if (limit) return skip(message, watch, limit, context);

  const [admin = ''] = settings().adminUsers;
  const { channel, threadTs } = message;
  const caller = {
    actor: { via: 'watch', id: admin },
    traceId: traceOf(message),
    origin: { place: { channel }, thread: { threadTs, sharedThread: true } },
    source: { channel, ts: message.ts },
    doubt: message.doubt,
    ...(await enclosuresOf(message, { thread: false }, context)),
  } as const;
  const { repo, prompt, profile, runtime, model, worktree } = watch;
  inbox.setReadThrough(message, message.ts);
  try {
    await engine.run({
      caller,
      verb: 'investigate',
      input: { repo, prompt, profile, runtime, model, worktree },
    });
    await sessionStartedIn(caller.traceId, context);
  } catch (error) {
    const failure = explained(error, context);
    if (failure.code === 'storage' || signal.aborted) throw failure;
    await postUnder(
      message,
      renderNotice({ text: `⚠️ A watch matched this message, and could start no agent. ${failure.message}` }),
      context,
    );
  }
  inbox.finish(message);
}

const keyOf = ({ channel, from, match }: WatchSettings): string =>
  sha256(JSON.stringify([channel, from, match]));

/** Takes one of the watch's starts for the message, or names the limit that leaves none. Idempotent. */
function admit({ ts }: InboxMessage, watch: WatchSettings, { tables }: SlackContext): string | undefined {
  const now = Date.now();
  const starts = recentStarts(tables.watches.get(keyOf(watch))?.starts ?? [], now);
  if (starts.some((start) => start.ts === ts)) return undefined;
  const reached = limitReached(starts, now);
  if (!reached) tables.watches.set(keyOf(watch), { starts: [...starts, { ts, at: now }], skipped: 0 });
  return reached;
}

/** The thread of the watch's newest start keeps the count, in one message. */
async function skip(
  message: InboxMessage,
  watch: WatchSettings,
  limit: string,
  context: ReceiveContext,
): Promise<void> {
  const { db, engine, inbox, tables, signal } = context;
  const { channel } = message;
  const recordOf = () => tables.watches.get(keyOf(watch)) ?? { starts: [], skipped: 0 };
  const deadline = performance.now() + START_MS;
  while (recordOf().starts.some(({ ts }) => inbox.get({ channel, ts })) && performance.now() < deadline)
    await delay(200, undefined, { signal });

  let reported: Promise<void> | undefined;
  db.transaction(() => {
    const { starts, skipped } = recordOf();
    tables.watches.set(keyOf(watch), { starts, skipped: skipped + 1 });
    inbox.finish(message);
    const session = starts.map(({ ts }) => tables.sessions.inThread(channel, ts)).findLast(Boolean);
    const text = `⚠️ Skipped ${count(skipped + 1, 'more matching message')}: a watch starts at most ${limit}. Mention Hero under one to have it looked into.`;
    const cause = { actor: { via: 'watch', id: watch.from }, traceId: traceOf(message) } as const;
    audit(
      context,
      undefined,
      { kind: 'command.refused', verb: 'investigate', code: 'limit_reached', why: text },
      cause,
    );
    const notice = { kind: 'notice', level: 'info', text, key: `skipped-${starts.at(-1)?.ts}` } as const;
    if (session) reported = engine.report({ type: 'notices', sessionId: session.id, notices: [notice] });
  });
  await reported;
}
