// An agent may ask for a card, and cannot answer it.

import { z } from 'zod';
import { type Card, noticeInWords, outcomeOf } from '../../api/proposal-outcome.js';
import { timeoutSignal } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import { FIELD_CHARACTERS } from '../../domain/request.js';
import { type ASKING_TOOLS, MAX_WAIT_SECONDS } from '../../policy/bridge.js';
import { globalVerb, ownSession, type Verb } from '../commands/command.js';
import { JournalFeed } from '../journal/feed.js';
import { merge } from './merge.js';
import { pr } from './pull-request.js';
import { push } from './push.js';

const seconds = `must be from 0 to ${MAX_WAIT_SECONDS}`;
const timeout = z.number(seconds).min(0, seconds).max(MAX_WAIT_SECONDS, seconds).default(MAX_WAIT_SECONDS);
const force = z.boolean().default(false).describe('Only for a branch that you rewrote on purpose');
const commitMessage = z
  .string()
  .min(1)
  .max(FIELD_CHARACTERS)
  .optional()
  .describe('For changes that you have not committed');

const RESULTS = {
  done: 'Done.',
  failed: 'It did not happen.',
  cancelled: 'The user cancelled it. Do not ask again unless they say so.',
  replaced: 'Another card has taken its place.',
  waiting: 'The card is still open. Say so and end your turn: the user can answer it later.',
};

export const SHIPPING_TOOLS: readonly Verb[] = [
  askingTool('request_push', push, 'Ask the user to push your branch.', {
    force,
    message: commitMessage,
  }),
  askingTool('request_pull_request', pr, 'Ask the user to push your branch and open a pull request.', {
    title: z.string().min(1).max(256).optional(),
    body: z
      .string()
      .max(FIELD_CHARACTERS)
      .optional()
      .describe("By default from the commits and the repo's template"),
    force,
    message: commitMessage,
  }),
  askingTool(
    'request_merge',
    merge,
    "Ask the user to merge your pull request or, without one, your worktree's branch.",
    {},
  ),
];

/** A tool that runs `verb` on the caller's own session, and waits for what becomes of its card. */
function askingTool(
  name: (typeof ASKING_TOOLS)[number],
  verb: Verb,
  summary: string,
  fields: z.ZodRawShape,
): Verb {
  return globalVerb({
    name,
    summary: `${summary} It shows them a card, waits for their answer, and returns the outcome.`,
    access: 'member',
    via: ['bridge'],
    proposes: true,
    queuesText: true,
    input: z.strictObject({ ...fields, timeout_seconds: timeout }),
    async run(context, { timeout_seconds, ...input }) {
      const { store } = context;
      const session = ownSession(context);
      if (!session)
        throw new HeroError('wrong_state', 'You have no Hero session. Use git and `gh` yourself.');

      const after = store.journal.lastSeq();
      const reply = await verb.run({ ...context, session }, verb.input.parse(input));
      if (!reply.proposal) return { text: '', data: { outcome: 'nothing_to_do', result: reply.text } };

      const signal = timeoutSignal(Math.ceil(timeout_seconds * 1000));
      const wait = async (card: Card) => {
        const outcome = await outcomeOf(new JournalFeed(store), card, after, signal);
        if (!outcome) store.sessions.updateBookkeeping(session.id, { outlastedCard: card.requestId });
        return outcome;
      };
      let outcome = await wait(reply.proposal);
      while (outcome?.next) outcome = await wait(outcome.next);
      const status = outcome?.status ?? 'waiting';
      const result = outcome?.notices.map(noticeInWords).join('\n') || RESULTS[status];
      return { text: '', data: { outcome: status, result } };
    },
  });
}
