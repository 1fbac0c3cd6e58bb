import { z } from 'zod';
import type { Caller } from '../../commands/gateway.js';
import { HeroError } from '../../domain/errors.js';
import type { InboxMessage, SlackInbox, ThreadRef } from '../../store/slack-inbox.js';
import { slackErrorOf } from '../api.js';
import { pagesOf } from '../pages.js';
import { UNREADABLE } from './read-back.js';
import type { Receiving } from './receiving.js';
import { isRepoChoiceFor, renderRepoChoice } from './repo-choice.js';
import type { ThreadPosts } from './thread-posts.js';

const pageSchema = z.object({ messages: z.array(z.looseObject({ ts: z.string() })) });

interface Options extends Receiving {
  inbox: SlackInbox;
  posts: ThreadPosts;
  onChosen(thread: ThreadRef): void;
}

/** A message whose repo is not clear stays parked in the inbox, until its author has chosen one. */
export class RepoQuestions {
  constructor(private readonly options: Options) {}

  /** False if Slack will not take the question. */
  async ask(message: InboxMessage): Promise<boolean> {
    const { inbox, posts, settings } = this.options;
    const question = renderRepoChoice(settings().repos, message.user, message.ts);
    // After a restart, the click on an earlier try can come at any moment.
    if (inbox.get(message)?.chosen) return true;
    inbox.replace({ ...message, asked: true });
    const questionTs =
      (message.asked && (await this.findQuestion(message))) || (await posts.post(message, question));
    if (!questionTs) return false;
    // The click can overtake Slack's answer to the post.
    if (!inbox.get(message)?.chosen) inbox.replace({ ...message, parked: true, questionTs });
    return true;
  }

  /** A click on the question `questionTs`, which is about the message `ts`. */
  click(
    { ts, repo }: { ts: string; repo: string },
    caller: Caller & { channel: string },
    questionTs?: string,
  ): void {
    const message = this.options.inbox.get({ channel: caller.channel, ts });
    if (!message) {
      throw new HeroError(
        'wrong_state',
        'That question is no longer open. Send the message again if no session began.',
      );
    }
    if (message.user !== caller.actor.id) {
      const why = 'Only whoever wrote the message may choose its repo.';
      const refusal = { kind: 'command.refused', verb: 'start', code: 'not_allowed', why } as const;
      this.options.store.journal.append(undefined, refusal, caller);
      throw new HeroError('not_allowed', why);
    }
    if (!message.chosen) this.choose({ ...message, questionTs }, repo);
  }

  /** Returns the message to its queue, with whatever its author has added since. */
  choose(message: InboxMessage, repo: string): void {
    const { store, inbox, onChosen } = this.options;
    const chosen = { repo, at: Date.now() };
    store.transaction(() => {
      for (const each of [...inbox.parked(message), message])
        inbox.replace({ ...each, parked: undefined, chosen });
    });
    onChosen(message);
  }

  private async findQuestion({ channel, threadTs, ts }: InboxMessage): Promise<string | undefined> {
    const args = { channel, ts: threadTs, oldest: ts };
    try {
      for await (const { messages } of pagesOf(this.options, 'conversations.replies', args, pageSchema)) {
        const question = messages.find((message) => isRepoChoiceFor(ts, message));
        if (question) return question.ts;
      }
    } catch (error) {
      if (!UNREADABLE.test(slackErrorOf(error) ?? '')) throw error;
    }
    return undefined;
  }
}
