import type { Caller } from '../../../api/engine.js';
import { commandLineIn, namesVerb, takesFiles } from '../../../api/verbs.js';
import { HERO } from '../../../domain/actor.js';
import { HeroError } from '../../../domain/errors.js';
import { callAudited, explained, isListed, sessionStartedIn } from '../context.js';
import { renderNotice } from '../render/notice.js';
import { askForRepo, chooseRepo, renderChoice, repoNamedIn } from './choices.js';
import { enclosuresOf, hasEnclosures, hasFilesOrForwards, TAKES_NO_FILES } from './enclosures.js';
import { callerOf, type InboxMessage, traceOf } from './inbox.js';
import { EDIT_NOT_RUN, postUnder, type ReceiveContext } from './private-replies.js';
import type { ReadBack } from './read-back.js';
import { typedText } from './typed-text.js';

const SEND_AGAIN = 'Nothing was sent. Attach the same again to `!send <session> <text>`.';

export interface OpeningContext extends ReceiveContext {
  readBack: ReadBack;
}

/**
 * Handles a message to Hero outside any session: a `!command`, or else the first prompt of a new session. Finishes
 * the message or parks it. If this throws, it stays in the inbox, and is safe to handle again.
 */
export async function handleOpening(message: InboxMessage, context: OpeningContext): Promise<void> {
  const { inbox, botUser, privately, readBack } = context;
  const text = typedText(message, { inputKind: 'prose', botUserId: await botUser.id() });
  const line = /^\s*help\s*$/i.test(text) ? 'help' : commandLineIn(text);
  if (message.edited) void privately.send(message, EDIT_NOT_RUN);
  else if (line) await attempt(message, context, () => runCommand(message, line, context));
  else if ((await startFromPrompt(message, text, context)) === 'parked') return;
  const session = await sessionStartedIn(traceOf(message), context);
  if (session) {
    // Replies that came before the session did were taken for chatter.
    readBack.suspect(session.id);
    void readBack.sweep();
  }
  inbox.finish(message);
}

async function runCommand(message: InboxMessage, line: string, context: ReceiveContext): Promise<void> {
  const { engine, settings, privately } = context;
  const traceId = traceOf(message);
  // It may name no session, and by now another could be meant.
  const [earlier] = await engine.read('entries', { traceId, kinds: ['command'], limit: 1 });
  if (earlier?.sessionId) {
    const text = `Hero restarted during that command. Check \`${earlier.sessionId}\` to see whether it took effect.`;
    return void privately.send(message, text);
  }
  try {
    const caller = namesVerb(line, 'start') ? await starterOf(message, context) : callerOf(message, context);
    if (namesVerb(line, 'send') && isListed(message.user, settings()))
      Object.assign(caller, await enclosuresOf(message, { thread: false }, context));
    const reply = await engine.run({ caller, line });
    const cardAnswers = await sessionStartedIn(traceId, context);
    if (!cardAnswers && (reply.text || reply.block)) void privately.show(message, renderNotice(reply));
  } catch (error) {
    if (!(error instanceof HeroError && error.choices)) throw error;
    // A button holds only the command's words.
    if (hasFilesOrForwards(message) && takesFiles(line))
      void privately.send(message, `${error.message} ${SEND_AGAIN}`);
    else void privately.show(message, renderChoice(error, line));
  }
  if (hasFilesOrForwards(message) && !takesFiles(line)) void privately.send(message, TAKES_NO_FILES);
}

async function startFromPrompt(
  message: InboxMessage,
  text: string,
  context: ReceiveContext,
): Promise<'parked' | undefined> {
  const { tables, inbox, engine, settings } = context;
  const { channel, questionTs } = message;
  const repos = await engine.read('repos');
  const here = tables.repoOf(channel, settings().repos);
  const named = here || message.chosen ? undefined : repoNamedIn(text, repos);
  // The engine refuses these whatever the repo, and a stranger must not learn which there are.
  const refused = message.heldCredential || !isListed(message.user, settings());

  const [asked] = inbox.parked(message);
  if (asked && !refused) {
    const isAnswer = named?.prompt === '' && !hasEnclosures(message);
    if (!isAnswer) inbox.replace({ ...message, parked: true });
    if (named) chooseRepo(asked, named.repo.name, context);
    return isAnswer ? undefined : 'parked';
  }

  const only = repos.length === 1 ? repos[0] : undefined;
  const name = message.chosen?.repo ?? (here ?? named?.repo ?? only)?.name;
  if (!name && !refused && repos.length > 0 && (await askForRepo(message, repos, context))) return 'parked';

  const cause = { actor: HERO, traceId: traceOf(message) };
  if (questionTs)
    await callAudited('chat.delete', { channel, ts: questionTs }, cause, context).catch(() => {});

  const typed = named?.prompt ?? text;
  const prompt = typed.trim() === '' ? undefined : typed;
  await attempt(message, context, async () =>
    engine.run({ caller: await starterOf(message, context), verb: 'start', input: { repo: name, prompt } }),
  );
  return undefined;
}

/** A failure is posted under the message, where it stays for someone who has put the phone away. */
async function attempt(
  message: InboxMessage,
  context: ReceiveContext,
  work: () => Promise<unknown>,
): Promise<void> {
  const { tables, inbox, privately, signal } = context;
  // Whatever came before this message in its thread is no input for a session that it starts.
  const holder = tables.sessions.inThread(message.channel, message.threadTs);
  if (!holder || holder.endedAt) inbox.setReadThrough(message, message.ts);
  try {
    await work();
  } catch (error) {
    const failure = explained(error, context);
    if (failure.code === 'storage' || signal.aborted) throw failure;
    if (failure.code === 'not_allowed') privately.sendThrottled(message, failure.message);
    else await postUnder(message, renderNotice({ text: `⚠️ ${failure.message}` }), context);
  }
}

/** The caller of `start`: with the message's files and the thread before it, if its author may start a session. */
async function starterOf(message: InboxMessage, context: ReceiveContext): Promise<Caller> {
  const { channel, threadTs, ts, user } = message;
  const caller = callerOf(message, context);
  if (!isListed(user, context.settings())) return caller;
  const holder = context.tables.sessions.inThread(channel, threadTs);
  if (holder && !holder.endedAt) {
    const text = `This thread belongs to session \`${holder.id}\`. Start another in a new message, or \`!end\` that one.`;
    throw new HeroError('wrong_state', text);
  }
  const isReply = threadTs !== ts;
  const enclosures = await enclosuresOf(message, { thread: isReply }, context);
  const thread = { threadTs, sharedThread: isReply || undefined };
  return { ...caller, origin: { place: { channel }, thread }, ...enclosures };
}
