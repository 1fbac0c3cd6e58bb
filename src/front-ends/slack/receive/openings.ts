import { z } from 'zod';
import type { Caller } from '../../../api/engine.js';
import { commandLineIn } from '../../../api/verbs.js';
import type { RepoSettings } from '../../../config/settings.js';
import { HeroError, messageOf } from '../../../domain/errors.js';
import type { QuotedMessage } from '../../../policy/untrusted.js';
import { pagesOf, slackErrorOf } from '../api.js';
import {
  type BotUser,
  explained,
  isListed,
  orFailure,
  type SlackContext,
  sessionStartedIn,
} from '../context.js';
import { renderNotice } from '../render/notice.js';
import { type RepoQuestions, renderChoice, repoNamedIn } from './choices.js';
import { downloadAll } from './downloads.js';
import { callerOf, type InboxMessage, type SlackInbox, traceOf } from './inbox.js';
import { EDIT_NOT_RUN, type PrivateReplies, type ThreadPosts } from './private-replies.js';
import type { ReadBack } from './read-back.js';
import { fromMrkdwn, typedText, unwrapCode } from './typed-text.js';

interface Options extends SlackContext {
  inbox: SlackInbox;
  privately: PrivateReplies;
  posts: ThreadPosts;
  questions: RepoQuestions;
  botUser: BotUser;
  readBack: ReadBack;
}

/** A message to Hero outside any session: a `!command`, or else the first prompt of a new session. */
export class Openings {
  constructor(private readonly options: Options) {}

  /** Finishes the message or parks it. If this throws, it stays in the inbox, and is safe to handle again. */
  async handle(message: InboxMessage): Promise<void> {
    const { inbox, botUser, privately, readBack } = this.options;
    const text = typedText(message, { inputKind: 'prose', botUserId: await botUser.id() });
    const line = /^\s*help\s*$/i.test(text) ? 'help' : commandLineIn(text);
    if (message.edited) void privately.send(message, EDIT_NOT_RUN);
    else if (line) await this.attempt(message, () => this.command(message, line));
    else if ((await this.prompt(message, text)) === 'parked') return;
    const session = await sessionStartedIn(traceOf(message), this.options);
    if (session) {
      // Replies that came before the session did were taken for chatter.
      readBack.suspect(session.id);
      void readBack.sweep();
    }
    inbox.finish(message);
  }

  /** With the message's files and the thread before it, if it `starts` a session and its author may start one. */
  private async callerOf(message: InboxMessage, starts: boolean): Promise<Caller> {
    const { options } = this;
    const { channel, threadTs, ts, user, files } = message;
    const caller = callerOf(message, options);
    if (!starts || !isListed(user, options.settings())) return caller;
    const holder = options.tables.sessions.inThread(channel, threadTs);
    if (holder && !holder.endedAt) {
      const text = `This thread belongs to session \`${holder.id}\`. Start another in a new message, or \`!end\` that one.`;
      throw new HeroError('wrong_state', text);
    }
    const isReply = threadTs !== ts;
    const earlier = isReply
      ? await orFailure(earlierMessages(message, await options.botUser.id(), options))
      : [];
    const attachments = await downloadAll(files, options);
    options.signal.throwIfAborted();
    const thread = { threadTs, sharedThread: isReply || undefined };
    return { ...caller, origin: { place: { channel }, thread }, attachments, earlier };
  }

  private async command(message: InboxMessage, line: string): Promise<void> {
    const { engine, privately } = this.options;
    const traceId = traceOf(message);
    // It may name no session, and by now another could be meant.
    const [earlier] = await engine.read('entries', { traceId, kinds: ['command'], limit: 1 });
    if (earlier?.sessionId) {
      const text = `Hero restarted during that command. Check \`${earlier.sessionId}\` to see whether it took effect.`;
      return void privately.send(message, text);
    }
    try {
      const caller = await this.callerOf(message, /^start(\s|$)/i.test(line));
      if (/^send\s/i.test(line) && isListed(message.user, this.options.settings()))
        caller.attachments = await downloadAll(message.files, this.options);
      const reply = await engine.run({ caller, line });
      const cardAnswers = await sessionStartedIn(traceId, this.options);
      if (!cardAnswers && (reply.text || reply.block)) void privately.show(message, renderNotice(reply));
    } catch (error) {
      if (!(error instanceof HeroError && error.choices)) throw error;
      void privately.show(message, renderChoice(error, line));
    }
  }

  private async prompt(message: InboxMessage, text: string): Promise<'parked' | undefined> {
    const { tables, inbox, engine, questions, posts, settings } = this.options;
    const { repos } = settings();
    const here = tables.repoOf(message.channel, repos);
    const named = here || message.chosen ? undefined : repoNamedIn(text, repos);
    // The engine refuses these whatever the repo, and a stranger must not learn which there are.
    const refused = message.heldCredential || !isListed(message.user, settings());

    const [asked] = inbox.parked(message);
    if (asked && !refused) {
      const isAnswer = named?.prompt === '' && message.files.length === 0;
      if (!isAnswer) inbox.replace({ ...message, parked: true });
      if (named) questions.choose(asked, named.repo.name);
      return isAnswer ? undefined : 'parked';
    }

    const only = repos.length === 1 ? repos[0] : undefined;
    const name = message.chosen?.repo ?? (here ?? named?.repo ?? only)?.name;
    if (!name && !refused && repos.length > 0 && (await questions.ask(message))) return 'parked';

    if (message.questionTs) await posts.remove(message, message.questionTs);
    const repo = repos.find((candidate) => candidate.name === name);
    const prompt = this.asRead(named?.prompt ?? text, repo);
    await this.attempt(message, async () =>
      engine.run({
        caller: await this.callerOf(message, true),
        verb: 'start',
        input: { repo: name, prompt },
      }),
    );
    return undefined;
  }

  private asRead(text: string, repo?: RepoSettings): string | undefined {
    if (text.trim() === '') return undefined;
    const runtime = this.options.about.runtimes.find((each) => each.runtime === repo?.runtime);
    return runtime?.inputKind === 'commands' ? unwrapCode(text) : text;
  }

  /** A failure is posted under the message, where it stays for someone who has put the phone away. */
  private async attempt(message: InboxMessage, work: () => Promise<unknown>): Promise<void> {
    const { tables, inbox, privately, posts, signal } = this.options;
    // Whatever came before this message in its thread is no input for a session that it starts.
    const holder = tables.sessions.inThread(message.channel, message.threadTs);
    if (!holder || holder.endedAt) inbox.setReadThrough(message, message.ts);
    try {
      await work();
    } catch (error) {
      const failure = explained(error, this.options);
      if (failure.code === 'storage' || signal.aborted) throw failure;
      if (failure.code === 'not_allowed') privately.sendThrottled(message, failure.message);
      else await posts.post(message, renderNotice({ text: `⚠️ ${failure.message}` }));
    }
  }
}

const words = z.string().nullish();

const messageSchema = z.object({
  ts: z.string(),
  user: words,
  username: words,
  bot_profile: z.object({ name: words }).nullish(),
  text: words,
  /** Alerts from other apps often say everything here. */
  attachments: z.array(z.object({ title: words, text: words, fallback: words })).nullish(),
  files: z.array(z.object({ name: words })).nullish(),
});

const pageSchema = z.object({ messages: z.array(messageSchema) });

/** What people and other apps wrote in the thread before this message, oldest first. */
export async function earlierMessages(
  { channel, threadTs, ts }: InboxMessage,
  botUserId: string,
  context: SlackContext,
): Promise<QuotedMessage[]> {
  // The root heads every page.
  const found = new Map<string, QuotedMessage>();
  const args = { channel, ts: threadTs, latest: ts };
  try {
    for await (const page of pagesOf(context, 'conversations.replies', args, pageSchema)) {
      for (const message of page.messages) {
        if (message.ts < ts && message.user !== botUserId) found.set(message.ts, quoted(message));
      }
    }
  } catch (cause) {
    const why = slackErrorOf(cause) ?? messageOf(cause);
    throw new HeroError(
      'unavailable',
      `Hero could not read this thread (${why}), so nothing was started. Mention it again, or run \`/hero doctor\`.`,
      { cause },
    );
  }
  return [...found.values()].filter(({ text }) => text !== '');
}

function quoted(message: z.output<typeof messageSchema>): QuotedMessage {
  const lines = [
    message.text,
    ...(message.attachments ?? []).flatMap(({ title, text, fallback }) => [title, text ?? fallback]),
    ...(message.files ?? []).map(({ name }) => `(a file that you do not have: ${name ?? 'no name'})`),
  ];
  return {
    author: message.bot_profile?.name ?? message.username ?? message.user ?? 'unknown',
    text: fromMrkdwn(lines.filter(Boolean).join('\n')),
  };
}
