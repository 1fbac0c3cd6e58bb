import type { types } from '@slack/bolt';
import { z } from 'zod';
import { audit, type Caller } from '../../../api/engine.js';
import type { RepoSettings } from '../../../config/settings.js';
import { HeroError } from '../../../domain/errors.js';
import { pagesOf, slackErrorOf } from '../api.js';
import type { SlackContext } from '../context.js';
import {
  aside,
  buttonRow,
  labelOf,
  MOST_BUTTONS,
  nameOf,
  type Rendered,
  section,
  VALUE_CHARS,
} from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import type { MessageRef } from '../tables.js';
import type { InboxMessage, SlackInbox, ThreadRef } from './inbox.js';
import type { ThreadPosts } from './private-replies.js';
import { UNREADABLE } from './read-back.js';

const REPO_ACTION = 'choose-repo:';

const pageSchema = z.object({ messages: z.array(z.looseObject({ ts: z.string() })) });

interface Options extends SlackContext {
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
  click({ channel, ts, repo }: MessageRef & { repo: string }, caller: Caller, questionTs?: string): void {
    const message = this.options.inbox.get({ channel, ts });
    if (!message) {
      throw new HeroError(
        'wrong_state',
        'That question is no longer open. Send the message again if no session began.',
      );
    }
    if (message.user !== caller.actor.id) {
      const why = 'Only whoever wrote the message may choose its repo.';
      const refusal = { kind: 'command.refused', verb: 'start', code: 'not_allowed', why } as const;
      audit(this.options, undefined, refusal, caller);
      throw new HeroError('not_allowed', why);
    }
    if (!message.chosen) this.choose({ ...message, questionTs }, repo);
  }

  /** Returns the message to its queue, with whatever its author has added since. */
  choose(message: InboxMessage, repo: string): void {
    const { db, inbox, onChosen } = this.options;
    const chosen = { repo, at: Date.now() };
    db.transaction(() => {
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

const repoClick = z.object({
  actions: z.tuple([z.object({ action_id: z.string().startsWith(REPO_ACTION), value: z.string() })]),
});

/** The repo that a message names, as in `api: fix it`, `in api, fix it` or `fix it in api`, and its prompt. */
export function repoNamedIn(
  text: string,
  repos: RepoSettings[],
): { repo: RepoSettings; prompt: string } | undefined {
  const named = (word?: string): RepoSettings | undefined =>
    repos.find(({ name }) => name.toLowerCase() === word?.replaceAll('`', '').toLowerCase());

  const start = /^\s*(?:in\s+([^\s:,]+)[:,]?|([^\s:,]+)(?:[:,]|\s*$))\s*/i.exec(text);
  const first = named(start?.[1] ?? start?.[2]);
  if (start && first) return { repo: first, prompt: text.slice(start[0].length) };

  const [before, word] = text.trim().split(/\s+/).slice(-2);
  const last = before?.toLowerCase() === 'in' ? named(word?.replace(/[.?!]$/, '')) : undefined;
  return last && { repo: last, prompt: text };
}

/** Asks the author of the message `ts` which repo it is meant for. Repos past one row of buttons can be named in a reply. */
export function renderRepoChoice(repos: RepoSettings[], author: string, ts: string): Rendered {
  const buttons = repos.slice(0, MOST_BUTTONS).map(
    ({ name }, index): types.Button => ({
      type: 'button',
      action_id: `${REPO_ACTION}${ts}:${index}`,
      text: labelOf(name),
      value: name,
    }),
  );
  return {
    text: 'Which repo is this for?',
    blocks: [
      section(`${nameOf(author)} Which repo is this for?`),
      buttonRow(buttons),
      aside("Your message is kept until you choose. You can also reply with a repo's name."),
    ],
  };
}

const questionSchema = z.object({
  bot_id: z.string(),
  blocks: z.tuple([
    z.unknown(),
    z.object({ elements: z.array(z.object({ action_id: z.string() })) }),
    z.unknown(),
  ]),
});

/** Whether a message that was read from Slack is that question. */
export function isRepoChoiceFor(ts: string, message: unknown): boolean {
  return questionSchema.safeParse(message).data?.blocks[1].elements[0]?.action_id === `${REPO_ACTION}${ts}:0`;
}

/** The choice that a click makes, if it is on one of those buttons. */
export function repoChoiceOf(click: unknown): { ts: string; repo: string } | undefined {
  const action = repoClick.safeParse(click).data?.actions[0];
  return action && { ts: action.action_id.split(':')[1] ?? '', repo: action.value };
}

const SESSION_ACTION = 'choose-session:';

const sessionClick = z.object({
  actions: z.tuple([z.object({ action_id: z.string().startsWith(SESSION_ACTION), value: z.string() })]),
});

/** Asks which session `line` is meant for, with a button for each of the most recently used. */
export function renderChoice({ choices = [], message }: HeroError, line: string): Rendered {
  const question = renderNotice({ text: message });
  if (choices.length === 0 || line.length > VALUE_CHARS) return question;

  const buttons = choices.slice(0, MOST_BUTTONS).map(
    ({ id, label }): types.Button => ({
      type: 'button',
      action_id: SESSION_ACTION + id,
      text: labelOf(label),
      value: line,
    }),
  );
  return { ...question, blocks: [...question.blocks, buttonRow(buttons)] };
}

/** The choice that a click makes, if it is on one of those buttons. */
export function choiceOf(click: unknown): { sessionId: string; line: string } | undefined {
  const action = sessionClick.safeParse(click).data?.actions[0];
  return action && { sessionId: action.action_id.slice(SESSION_ACTION.length), line: action.value };
}
