import type { types } from '@slack/bolt';
import { z } from 'zod';
import type { RepoSettings } from '../../config/settings.js';
import { aside, type Rendered, section } from '../render/blocks.js';
import { buttonRow, labelOf, MOST_BUTTONS } from '../render/controls.js';
import { nameOf } from '../render/people.js';

const ACTION_PREFIX = 'choose-repo:';

const clickSchema = z.object({
  actions: z.tuple([z.object({ action_id: z.string().startsWith(ACTION_PREFIX), value: z.string() })]),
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
      action_id: `${ACTION_PREFIX}${ts}:${index}`,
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
  return (
    questionSchema.safeParse(message).data?.blocks[1].elements[0]?.action_id === `${ACTION_PREFIX}${ts}:0`
  );
}

/** The choice that a click makes, if it is on one of those buttons. */
export function repoChoiceOf(click: unknown): { ts: string; repo: string } | undefined {
  const action = clickSchema.safeParse(click).data?.actions[0];
  return action && { ts: action.action_id.split(':')[1] ?? '', repo: action.value };
}
