import { z } from 'zod';
import { AmbiguousSession, type Caller } from '../../../api/engine.js';
import { commandLineIn } from '../../../api/words.js';
import type { RepoSettings } from '../../../config/settings.js';
import { HERO } from '../../../domain/actor.js';
import { HeroError, messageOf } from '../../../domain/errors.js';
import type { QuotedMessage } from '../../../policy/untrusted.js';
import { failureOf, mayHaveWorked, pagesOf, slackErrorOf } from '../api.js';
import { type BotUser, callAudited, explained, isListed, type SlackContext } from '../context.js';
import type { Rendered } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { repoOfChannel } from '../tables.js';
import { attachmentsOf } from './downloads.js';
import type { InboxMessage, SlackInbox } from './inbox.js';
import { callerOf, EDIT_NOT_RUN } from './intake.js';
import type { PrivateReplies } from './private-replies.js';
import type { ReadBack } from './read-back.js';
import { type RepoQuestions, repoNamedIn } from './repo-choice.js';
import { renderChoice } from './session-choice.js';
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
    const { store, inbox, botUser, privately, readBack } = this.options;
    const botUserId = await botUser.id();
    const text = typedText(message, { reads: 'prose', botUserId });
    const line = /^\s*help\s*$/i.test(text) ? 'help' : commandLineIn(text);
    const caller = this.callerOf(message, botUserId);

    if (message.edited) void privately.tell(message, EDIT_NOT_RUN);
    else if (line) await this.attempt(message, () => this.command(message, line, caller));
    else if ((await this.prompt(message, text, caller)) === 'parked') return;

    const session = store.sessions.byTrail(caller.trail);
    if (session) {
      // Replies that came before the session did were taken for chatter.
      readBack.suspect(session.id);
      void readBack.sweep();
    }
    inbox.finish(message);
  }

  private callerOf(message: InboxMessage, botUserId: string): Caller {
    const { threadTs, ts, files } = message;
    return {
      ...callerOf(message),
      threadTs,
      attachments: attachmentsOf(files, this.options),
      readEarlier: threadTs === ts ? undefined : () => earlierMessages(message, botUserId, this.options),
    };
  }

  private async command(message: InboxMessage, line: string, caller: Caller): Promise<void> {
    const { store, gateway, privately } = this.options;
    // It may name no session, and by now another could be meant.
    const [earlier] = store.journal.read({ trail: caller.trail, kinds: ['command'], limit: 1 });
    if (earlier?.sessionId) {
      const text = `Hero restarted during that command. Check \`${earlier.sessionId}\` to see whether it took effect.`;
      return void privately.tell(message, text);
    }
    try {
      const reply = await gateway.runLine(line, caller);
      const cardAnswers = store.sessions.byTrail(caller.trail) !== undefined;
      if (!cardAnswers && (reply.text || reply.block)) void privately.show(message, renderNotice(reply));
    } catch (error) {
      if (!(error instanceof AmbiguousSession)) throw error;
      void privately.show(message, renderChoice(error, line));
    }
  }

  private async prompt(message: InboxMessage, text: string, caller: Caller): Promise<'parked' | undefined> {
    const { store, inbox, gateway, questions, posts, settings } = this.options;
    const { repos } = settings();
    const here = repoOfChannel(store, repos, message.channel);
    const named = here || message.chosen ? undefined : repoNamedIn(text, repos);
    // The gateway refuses these whatever the repo, and a stranger must not learn which there are.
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
    await this.attempt(message, () => gateway.run('start', { repo: name, prompt }, caller));
    return undefined;
  }

  private asRead(text: string, repo?: RepoSettings): string | undefined {
    if (text.trim() === '') return undefined;
    return repo && this.options.runtimes.get(repo.runtime)?.reads === 'commands' ? unwrapCode(text) : text;
  }

  /** A failure is told under the message, where it stays for someone who has put the phone away. */
  private async attempt(message: InboxMessage, work: () => Promise<unknown>): Promise<void> {
    const { store, inbox, privately, posts, signal } = this.options;
    // Whatever came before this message in its thread is no input for a session that it starts.
    const holder = store.sessions.byThread(message.channel, message.threadTs);
    if (!holder || holder.endedAt) inbox.setReadThrough(message, message.ts);
    try {
      await work();
    } catch (error) {
      const failure = explained(error, this.options);
      if (failure.code === 'storage' || signal.aborted) throw failure;
      if (failure.code === 'not_allowed') privately.tellSparingly(message, failure.message);
      else await posts.post(message, renderNotice({ text: `⚠️ ${failure.message}` }));
    }
  }
}

const posted = z.object({ ts: z.string() });

/** Hero's words under a message that has no session yet, and so no delivery of its own. */
export class ThreadPosts {
  constructor(private readonly context: SlackContext) {}

  /** Gives the post's `ts`, or nothing if Slack refuses it. Throws if it is worth trying again. */
  async post(about: InboxMessage, message: Rendered): Promise<string | undefined> {
    try {
      return await this.call('chat.postMessage', about, { thread_ts: about.threadTs, ...message });
    } catch (error) {
      if (mayHaveWorked(failureOf(error)) || !slackErrorOf(error)) throw error;
      return undefined;
    }
  }

  /** A failure is only audited. */
  async remove(about: InboxMessage, ts: string): Promise<void> {
    await this.call('chat.delete', about, { ts }).catch(() => {});
  }

  private async call(method: string, about: InboxMessage, args: object): Promise<string> {
    const cause = { actor: HERO, trail: callerOf(about).trail };
    return posted.parse(await callAudited(method, { channel: about.channel, ...args }, cause, this.context))
      .ts;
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
