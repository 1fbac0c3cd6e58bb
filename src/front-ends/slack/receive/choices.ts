import { z } from 'zod';
import type { HeroError } from '../../../domain/errors.js';
import { type RepoChoice, repoNamed } from '../../../domain/machine.js';
import { pagesOf, unlessUnreadable } from '../api.js';
import {
  aside,
  type Block,
  buttonRow,
  labelOf,
  MOST_BUTTONS,
  nameOf,
  type Rendered,
  section,
  VALUE_CHARS,
} from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import type { InboxContext, InboxMessage } from './inbox.js';
import { postUnder } from './private-replies.js';

const REPO_ACTION = 'choose-repo:';
const SESSION_ACTION = 'choose-session:';

const pageSchema = z.object({ messages: z.array(z.looseObject({ ts: z.string() })) });
const clickSchema = z.object({ actions: z.tuple([z.object({ action_id: z.string(), value: z.string() })]) });
const questionSchema = z.object({
  bot_id: z.string(),
  blocks: z.tuple([
    z.unknown(),
    z.object({ elements: z.array(z.object({ action_id: z.string() })) }),
    z.unknown(),
  ]),
});

/** Parks a message in the inbox until its author has chosen a repo. False if Slack will not take the question. */
export async function askForRepo(
  message: InboxMessage,
  repos: RepoChoice[],
  context: InboxContext,
): Promise<boolean> {
  const { inbox } = context;
  const question = renderRepoChoice(repos, message);
  // After a restart, the click on an earlier try can come at any moment.
  if (inbox.get(message)?.chosen) return true;
  inbox.replace({ ...message, asked: true });
  const earlier = message.asked && (await findQuestion(message, context).catch(unlessUnreadable));
  const questionTs = earlier || (await postUnder(message, question, context));
  if (!questionTs) return false;
  // The click can overtake Slack's answer to the post.
  if (!inbox.get(message)?.chosen) inbox.replace({ ...message, parked: true, questionTs });
  return true;
}

/** Returns the message to its queue, with whatever its author has added since. */
export function chooseRepo(message: InboxMessage, repo: string, { db, inbox, wake }: InboxContext): void {
  const chosen = { repo, at: Date.now() };
  db.transaction(() => {
    for (const each of [...inbox.parked(message), message])
      inbox.replace({ ...each, parked: undefined, chosen });
  });
  wake(message);
}

async function findQuestion(
  { channel, threadTs, ts }: InboxMessage,
  context: InboxContext,
): Promise<string | undefined> {
  const args = { channel, ts: threadTs, oldest: ts };
  for await (const { messages } of pagesOf(context, 'conversations.replies', args, pageSchema)) {
    for (const message of messages) {
      const firstButton = questionSchema.safeParse(message).data?.blocks[1].elements[0];
      if (firstButton?.action_id === `${REPO_ACTION}${ts}:0`) return message.ts;
    }
  }
  return undefined;
}

/** The repo that a message names, as in `api: fix it`, `in api, fix it` or `fix it in api`, and its prompt. */
export function repoNamedIn(
  text: string,
  repos: RepoChoice[],
): { repo: RepoChoice; prompt: string } | undefined {
  const named = (word?: string): RepoChoice | undefined => repoNamed(repos, word?.replaceAll('`', ''));

  const start = /^\s*(?:in\s+([^\s:,]+)[:,]?|([^\s:,]+)(?:[:,]|\s*$))\s*/i.exec(text);
  const first = named(start?.[1] ?? start?.[2]);
  if (start && first) return { repo: first, prompt: text.slice(start[0].length) };

  const [before, word] = text.trim().split(/\s+/).slice(-2);
  const last = before?.toLowerCase() === 'in' ? named(word?.replace(/[.?!]$/, '')) : undefined;
  return last && { repo: last, prompt: text };
}

/** Repos past one row of buttons can be named in a reply. */
function renderRepoChoice(repos: RepoChoice[], { user, ts }: InboxMessage): Rendered {
  const buttons = repos.map(({ name }, index) => ({
    id: `${REPO_ACTION}${ts}:${index}`,
    label: name,
    value: name,
  }));
  return {
    text: 'Which repo is this for?',
    blocks: [
      section(`${nameOf(user)} Which repo is this for?`),
      choiceRow(buttons),
      aside("Your message is kept until you choose. You can also reply with a repo's name."),
    ],
  };
}

/** Asks which session `line` is meant for, with a button for each of the most recently used. */
export function renderChoice({ choices = [], message }: HeroError, line: string): Rendered {
  const question = renderNotice({ text: message });
  if (choices.length === 0 || line.length > VALUE_CHARS) return question;

  const buttons = choices.map(({ id, label }) => ({ id: SESSION_ACTION + id, label, value: line }));
  return { ...question, blocks: [...question.blocks, choiceRow(buttons)] };
}

function choiceRow(choices: { id: string; label: string; value: string }[]): Block {
  return buttonRow(
    choices
      .slice(0, MOST_BUTTONS)
      .map(({ id, label, value }) => ({ type: 'button', action_id: id, text: labelOf(label), value })),
  );
}

/** The repo that a click chooses for the message `ts`, if it is on such a button. */
export function repoChoiceOf(click: unknown): { ts: string; repo: string } | undefined {
  const action = clickSchema.safeParse(click).data?.actions[0];
  if (!action?.action_id.startsWith(REPO_ACTION)) return undefined;
  return { ts: action.action_id.split(':')[1] ?? '', repo: action.value };
}

/** The session that a click chooses for the command `line`, if it is on such a button. */
export function sessionChoiceOf(click: unknown): { sessionId: string; line: string } | undefined {
  const action = clickSchema.safeParse(click).data?.actions[0];
  if (!action?.action_id.startsWith(SESSION_ACTION)) return undefined;
  return { sessionId: action.action_id.slice(SESSION_ACTION.length), line: action.value };
}
