import { AmbiguousSession, type Caller } from '../../commands/gateway.js';
import { commandLineIn } from '../../commands/words.js';
import type { RepoSettings } from '../../config/settings.js';
import { repoOfChannel } from '../../store/channels.js';
import type { InboxMessage, SlackInbox } from '../../store/slack-inbox.js';
import { renderNotice } from '../render/notice.js';
import type { BotUser } from './bot-user.js';
import { attachmentsOf } from './downloads.js';
import { earlierMessages } from './earlier-messages.js';
import { callerOf, EDIT_NOT_RUN } from './intake.js';
import type { PrivateReplies } from './private-replies.js';
import type { ReadBack } from './read-back.js';
import { explained, isListed, type Receiving } from './receiving.js';
import { repoNamedIn } from './repo-choice.js';
import type { RepoQuestions } from './repo-questions.js';
import { renderChoice } from './session-choice.js';
import { typedText, unwrapCode } from './text/typed-text.js';
import type { ThreadPosts } from './thread-posts.js';

interface Options extends Receiving {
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
