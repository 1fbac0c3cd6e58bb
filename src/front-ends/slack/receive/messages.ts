import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { audit, MAY_HAVE_RUN, noticesOf } from '../../../api/engine.js';
import { commandLineIn, namesVerb, takesFiles } from '../../../api/verbs.js';
import { msUntil } from '../../../domain/async.js';
import { messageOf } from '../../../domain/errors.js';
import type { EventOf } from '../../../domain/events.js';
import { count } from '../../../domain/text.js';
import { refusalFor, roleOf } from '../../../policy/roles.js';
import type { CatchUp } from '../channels/catch-up.js';
import { explained, sessionStartedIn } from '../context.js';
import type { Taken } from '../metadata.js';
import { renderNotice } from '../render/notice.js';
import type { SlackSession } from '../tables.js';
import type { Connection } from './connection.js';
import { enclosuresOf, hasEnclosures, hasFilesOrForwards, TAKES_NO_FILES } from './enclosures.js';
import type { FullDisk } from './full-disk.js';
import {
  callerOf,
  type InboxMessage,
  isDirect,
  isToColleague,
  type Purpose,
  parseEvent,
  purposeOf,
  type ThreadRef,
  traceOf,
} from './inbox.js';
import type { LostThreads } from './lost-threads.js';
import { handleOpening, type OpeningContext } from './openings.js';
import { EDIT_NOT_RUN } from './private-replies.js';
import { typedText } from './typed-text.js';
import { asWatched, handleWatched } from './watches.js';

/** Of a thread's replies that Hero took in a time that it has no record of, only the newest are worth a card each. */
const MOST_DOUBTED = 5;
const ROOT_POLL_MS = 200;
/** A root is confirmed in moments, unless Slack is in trouble, when there is no point in looking often. */
const FRESH_MS = 30_000;
const RETRY_MS = 2000;
const PREVIEW_MS = 2500;
const LINK_TO_MESSAGE = /<https:\/\/[\w.-]+\.slack\.com\/archives\/\w+\/p\d+/;
const TO_COLLEAGUE =
  'That reply begins by mentioning someone, so the session did not get it. To send it, put another word first.';
const NOTHING_TO_SEND = 'That message holds no text to pass on. `!help` lists the commands.';

type Notice = EventOf<'notice'>;

const eventCallback = z.object({ event: z.unknown() });

export interface MessageContext extends OpeningContext {
  connection: Connection;
  catchUp: CatchUp;
  fullDisk: FullDisk;
  lostThreads: LostThreads;
  isTakenElsewhere(traceId: string): boolean;
}

/** Throws if the envelope brings a message that concerns Hero and could not be stored. */
export function takeEnvelope(body: unknown, context: MessageContext): void {
  const { message, isPreview } =
    parseEvent(eventCallback.safeParse(body).data?.event, context.botUser.known) ?? {};
  if (message && isPreview) takePreview(message, context);
  if (!message || isPreview) return;
  const { db, tables, privately, readBack, catchUp, fullDisk } = context;
  try {
    if (message.edited) takeEdit(message, context);
    else take(message, 'message', context);
  } catch (error) {
    const failure = explained(error, context);
    if (!db.disk.isFull) privately.sendThrottled(message, failure.message);
    const session = tables.sessions.inThread(message.channel, message.threadTs);
    if (session) readBack.suspect(session.id);
    else catchUp.afterGap();
    void readBack.sweep();
    throw failure;
  } finally {
    if (db.disk.isFull && !message.edited)
      fullDisk.take(message, purposeOf(withAddressed(message, context), context));
  }
}

/**
 * Takes the messages of one thread that were read back. One that Slack shows as taken, and that the database
 * knows nothing of, has probably run, and so have those before it. A command that overtook them on a full disk
 * has run for certain, and says nothing about them.
 */
export async function takeHistory(
  messages: InboxMessage[],
  taken: Taken,
  context: MessageContext,
): Promise<void> {
  const { db, engine, inbox, fullDisk } = context;
  const isFresh = (message: InboxMessage): boolean => !inbox.isProcessed(message);
  const onRecord = new Set<string>();
  for (const message of messages.some((each) => taken.has(each.ts) && isFresh(each)) ? messages : []) {
    const query = { traceId: traceOf(message), kinds: ['command', 'command.refused'], limit: 1 };
    if ((await engine.read('entries', query)).length > 0) onRecord.add(message.ts);
  }
  const isOnRecord = (message: InboxMessage): boolean =>
    onRecord.has(message.ts) || fullDisk.hasStarted(message);
  const fresh = messages.filter(isFresh);
  const hasOvertaken = ({ ts }: InboxMessage): boolean => taken.get(ts) === 'overtook';
  const lastDoubted = fresh.findLastIndex(
    (each) => taken.has(each.ts) && !hasOvertaken(each) && !isOnRecord(each),
  );
  const doubted = fresh.slice(0, lastDoubted + 1);
  const passedOver = doubted.slice(0, -MOST_DOUBTED).filter(({ ts }) => taken.has(ts));

  const purpose = passedOver[0] && purposeOf(passedOver[0], context);
  let reported: Promise<void> | undefined;
  db.transaction(() => {
    for (const [index, message] of fresh.entries()) {
      if (taken.get(message.ts) === 'secret' && !isOnRecord(message)) {
        inbox.add({ ...message, text: '', blocks: undefined, quotes: undefined });
        inbox.finish(message);
        continue;
      }
      take(message, 'read_back', context);
      if (hasOvertaken(message)) inbox.finish(message);
      // Its event may have come first, and that shows no mark.
      const stored = index <= lastDoubted ? inbox.get(message) : undefined;
      if (stored && !isOnRecord(stored)) inbox.replace({ ...stored, doubt: MAY_HAVE_RUN });
    }
    for (const message of passedOver) inbox.finish(message);
    if (purpose?.type !== 'reply') return;
    const text = `Hero has no record of ${count(passedOver.length, 'older message')} here that it had answered, and does not run them again.`;
    reported = engine.report({
      type: 'notices',
      sessionId: purpose.session.id,
      notices: noticesOf({ text }),
    });
  });
  await reported;
}

/** The one way into the inbox, for live events and for messages that are read back. */
function take(given: InboxMessage, type: 'message' | 'read_back', context: MessageContext): void {
  const { db, tables, inbox, connection, readBack, lostThreads } = context;
  const typed = withAddressed(given, context);
  const watched = purposeOf(typed, context).type === 'chatter' ? asWatched(typed, context) : undefined;
  const message = withQuotesRedacted(watched ?? typed, context);
  const purpose = purposeOf(message, context);
  if (purpose.type === 'chatter') lostThreads.checkSoon(message);
  // In a direct message there is no colleague who could read it.
  if (
    purpose.type === 'chatter' &&
    type === 'message' &&
    isDirect(message.channel) &&
    !message.app &&
    isToColleague(message, context.botUser)
  )
    context.privately.sendThrottled(message, TO_COLLEAGUE);
  if (type === 'message' && !message.quotes && LINK_TO_MESSAGE.test(message.text))
    message.previewDueAt = Date.now() + PREVIEW_MS;
  if (purpose.type === 'chatter' || context.isTakenElsewhere(traceOf(message))) return;

  db.transaction(() => {
    const redacted = context.redact(message.text);
    const tombstone = {
      ...message,
      text: redacted,
      blocks: undefined,
      quotes: undefined,
      files: [],
      heldCredential: true,
    };
    if (!inbox.add(redacted === message.text ? message : tombstone, purpose.type === 'undecided')) return;
    const { channel, ts, threadTs } = message;
    const sessionId = purpose.type === 'reply' ? purpose.session.id : undefined;
    // The journal keeps text for good, and an undecided message may turn out to be chatter.
    const text = purpose.type === 'undecided' ? undefined : message.text;
    audit(
      context,
      sessionId,
      { kind: 'slack.received', type, channel, ts, text },
      callerOf(message, context),
    );
    // An earlier reply may have gone to another connection of this app, and must run first.
    const shared = type === 'message' && connection.hasOthers && tables.sessions.inThread(channel, threadTs);
    if (shared) readBack.suspect(shared.id);
    context.wake(message);
  });
}

/** Only the `app_mention` event says so, and it may come second, or never. */
function withAddressed(message: InboxMessage, { botUser }: MessageContext): InboxMessage {
  return { ...message, addressed: message.addressed || botUser.isMentionedIn(message.text) };
}

/** A credential in someone else's words is not the sender's to mend, so their message goes on without it. */
function withQuotesRedacted(message: InboxMessage, { redact }: MessageContext): InboxMessage {
  return { ...message, quotes: message.quotes?.map((quote) => ({ ...quote, text: redact(quote.text) })) };
}

/** It is of use only to a message that has not been handled yet. */
function takePreview(message: InboxMessage, context: MessageContext): void {
  const stored = context.inbox.get(message);
  if (!stored || stored.heldCredential || stored.watch) return;
  const { quotes, files } = withQuotesRedacted(message, context);
  context.inbox.replace({ ...stored, quotes, files, previewDueAt: undefined });
}

function takeEdit(message: InboxMessage, context: MessageContext): void {
  const { db, inbox, privately } = context;
  const purpose = purposeOf(message, context);
  if (purpose.type !== 'reply') return;

  const first = db.transaction(() => {
    if (!inbox.noteEdit(message)) return false;
    const { channel, ts, text } = message;
    const event = { kind: 'slack.received', type: 'message_changed', channel, ts, text } as const;
    audit(context, purpose.session.id, event, callerOf(message, context));
    return true;
  });
  if (first) void privately.send(message, EDIT_NOT_RUN);
}

/** Works through the inbox: each thread in the order of its timestamps, and no thread behind another. */
export class ThreadQueues {
  private readonly working = new Map<string, Promise<void>>();

  constructor(private readonly context: MessageContext) {}

  /** The work starts on a later turn of the event loop, so this may be called inside a transaction. */
  wake({ channel, threadTs }: ThreadRef): void {
    const key = `${channel}:${threadTs}`;
    if (!this.working.has(key)) this.working.set(key, this.work(key, { channel, threadTs }));
  }

  async settled(): Promise<void> {
    await Promise.all(this.working.values());
  }

  private async work(key: string, thread: ThreadRef): Promise<void> {
    const { inbox, log, signal } = this.context;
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
    const { db, readBack, fullDisk, signal } = this.context;
    const purpose = purposeOf(message, this.context);
    if (purpose.type === 'undecided') {
      const isFresh = Date.now() - Number(message.ts) * 1000 < FRESH_MS;
      return delay(isFresh ? ROOT_POLL_MS : RETRY_MS, undefined, { signal });
    }
    if (msUntil(message.previewDueAt ?? 0, PREVIEW_MS) > 0) return delay(ROOT_POLL_MS, undefined, { signal });
    if (purpose.type === 'reply' && readBack.holds(purpose.session.id)) {
      return readBack.hurry(purpose.session.id);
    }
    return handle(message, purpose, this.context).catch((error: unknown) => {
      // It was stored just before the disk filled, so its sender has not heard of that.
      if (db.disk.isFull) fullDisk.take(message, purpose);
      throw error;
    });
  }
}

/** If this throws, the message stays in the inbox. Handling it again is safe: its trace id takes effect once. */
async function handle(
  message: InboxMessage,
  purpose: Exclude<Purpose, { type: 'undecided' }>,
  context: MessageContext,
): Promise<void> {
  const { engine, inbox, fullDisk, lostThreads } = context;
  const traceId = traceOf(message);
  // A message that started a session just before a crash now looks like a reply to it.
  if ((await sessionStartedIn(traceId, context)) || (await fullDisk.hasRun(message)))
    return inbox.finish(message);
  if (purpose.type === 'chatter') {
    lostThreads.checkSoon(message);
    return inbox.finish(message);
  }
  if (purpose.type === 'watched') return handleWatched(message, purpose.watch, context);
  if (purpose.type === 'opening')
    return (await lostThreads.stopsOpening(message))
      ? inbox.finish(message)
      : handleOpening(message, context);

  const notices = await runReply(message, purpose.session, context);
  if (notices.length > 0)
    await engine.report({ type: 'notices', sessionId: purpose.session.id, notices, traceId });
  inbox.finish(message);
}

async function runReply(
  message: InboxMessage,
  session: SlackSession,
  context: MessageContext,
): Promise<Notice[]> {
  const { engine, privately, botUser } = context;
  if (message.edited) {
    void privately.send(message, EDIT_NOT_RUN);
    return [];
  }

  const botUserId = message.text.trimStart().startsWith('<@') ? await botUser.id() : undefined;
  const text = typedText(message, { inputKind: session.inputKind, botUserId });
  // A mention points at what other people have said since the last one.
  const bringsThread = !isDirect(message.channel) && botUser.isMentionedIn(message.text);
  try {
    const doubt = context.fullDisk.doubtOf(message, session) ?? message.doubt;
    const line = commandLineIn(text);
    const forShell = session.inputKind === 'commands';
    const mayEnclose = hasEnclosures(message) || (!forShell && message.text.includes('<@'));
    const enclosures =
      mayEnclose && takesFiles(line) && (await maySend(message.user, line, session, context))
        ? await enclosuresOf(message, { thread: bringsThread && !forShell, forShell }, context)
        : {};
    if (text.trim() === '' && !hasEnclosures(message) && !enclosures.attachments) {
      privately.sendThrottled(message, NOTHING_TO_SEND);
      return [];
    }
    const caller = { ...callerOf(message, context), sessionId: session.id, ...enclosures, doubt };
    const reply = await engine.run({ caller, reply: text });
    if (reply.isPrivate) void privately.show(message, renderNotice(reply));
    const notices = noticesOf(reply);
    if (hasFilesOrForwards(message) && !takesFiles(line))
      notices.push({ kind: 'notice', level: 'warning', text: TAKES_NO_FILES });
    return notices;
  } catch (error) {
    const failure = explained(error, context);
    if (failure.code === 'storage' || context.signal.aborted) throw failure;
    // Not an `error`, which would call the owner: whoever just typed this is looking.
    if (failure.code !== 'not_allowed') return [{ kind: 'notice', level: 'warning', text: failure.message }];
    privately.sendThrottled(message, failure.message);
    return [];
  }
}

/** Asks the engine: Slack's copy of the session may not name a new guest yet, whose text would go without its files. */
async function maySend(
  user: string,
  line: string | undefined,
  { id }: SlackSession,
  context: MessageContext,
): Promise<boolean> {
  const [session] = await context.engine.read('sessions', { id });
  const role = roleOf(user, context.settings(), session);
  return !refusalFor(role, namesVerb(line ?? '', 'start') ? 'member' : 'guest', user);
}
