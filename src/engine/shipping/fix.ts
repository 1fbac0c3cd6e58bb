// Hands what went wrong on a pull request to the agent.

import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { tailOf } from '../../domain/text.js';
import type { GitHub } from '../../host/github/client.js';
import {
  type Check,
  checksOf,
  commentsOf,
  getPull,
  logOf,
  type PullId,
  type Review,
  reviewsOf,
} from '../../host/github/pulls.js';
import type { Redactor } from '../../policy/redaction.js';
import { fenceUntrusted, type QuotedMessage } from '../../policy/untrusted.js';
import { confirmation, sessionVerb } from '../commands/command.js';
import { openPullOf, type SessionPull } from './pull-status.js';

/** With its escapes, this much of a log fits one quoted message. */
const LOG_CHARS = 3500;
/** When many checks fail, the first few tell the cause. */
const MOST_LOGS = 5;
export const NO_LOG = 'Hero could not get the log from GitHub.';

export const fix = sessionVerb({
  name: 'fix',
  summary: "Hand the pull request's failed checks, or else its last review, to the agent",
  access: 'owner',
  agentsOnly: true,
  /** A button names what it stands under. */
  input: z.object({ review: z.number().optional(), checks: z.boolean().optional() }),
  async run(context, wanted) {
    const { store, sessions, session, github, caller } = context;
    const id = openPullOf(store, session.id);
    if (!id) throw new HeroError('wrong_state', 'This session has no open pull request. `!pr` opens one.');

    const { sha } = (await getPull(github, id)).head;
    const { checks = [] } = wanted.review ? {} : await checksOf(github, id, sha);
    const failed = checks.filter(({ state }) => state === 'failed');
    const reviews = wanted.checks ? [] : await reviewsOf(github, id);
    const review = reviews.findLast((each) =>
      wanted.review ? each.id === wanted.review : asksForWork(each),
    );
    let text: string;
    if (failed.length > 0) text = checksPrompt(id, await logsOf(github, id, sha, failed, store.redact));
    else if (review)
      text = reviewPrompt(
        id,
        review,
        (await commentsOf(github, id, review)).map((each) => store.redact(each)),
      );
    else return { text: `Nothing to fix: no check of #${id.number} has failed on its newest commit.` };

    const [last] = store.journal.read({
      sessionId: session.id,
      kinds: ['input.queued'],
      newestFirst: true,
      limit: 1,
    });
    const isBusy = store.sessions.get(session.id)?.turnId || store.inputs.countWaiting(session.id) > 0;
    const isRepeat = last?.event.kind === 'input.queued' && last.event.text === text;
    if (isRepeat && isBusy) return { text: 'The agent has that already.' };
    const summary = `Handed ${failed.length > 0 ? 'the log' : 'the review'} to the agent.`;
    sessions.send(session.id, { text, summary, cause: { actor: caller.actor, traceId: caller.traceId } });
    return confirmation(context, `Handed to \`${session.id}\`.`);
  },
});

export function asksForWork({ verdict }: Review): boolean {
  return verdict === 'changes requested' || verdict === 'commented';
}

/** The end of each check's log, redacted, under the check's name. */
export function logsOf(
  github: GitHub,
  id: PullId,
  sha: string,
  failed: Check[],
  redact: Redactor,
): Promise<QuotedMessage[]> {
  const logs = failed.slice(0, MOST_LOGS).map(async (check) => ({
    author: redact(check.name),
    text: lastLines(redact((await logOf(github, id, sha, check)) ?? NO_LOG), LOG_CHARS),
  }));
  return Promise.all(logs);
}

export function lastLines(text: string, length: number): string {
  return text.length <= length ? text : tailOf(text, length).replace(/^.*\n/, '');
}

/** Hero cannot push to a fork. */
function nextStep({ branch }: SessionPull): string {
  return branch ? 'Then commit, and call `request_push`.' : 'Then say what its author should change.';
}

export function checksPrompt(pull: SessionPull, logs: QuotedMessage[]): string {
  const task = `A check failed on pull request #${pull.number}. Find the cause in the end of its log below, and fix it. ${nextStep(pull)}`;
  return `${task}\n\n${fenceUntrusted(logs)}`;
}

/** `comments` are redacted. */
export function reviewPrompt(pull: SessionPull, { author }: Review, comments: string[]): string {
  const task = `Pull request #${pull.number} has the review below. Weigh each point, and change the code where it is right. ${nextStep(pull)}`;
  return `${task}\n\n${fenceUntrusted(comments.map((text) => ({ author, text })))}`;
}
