// When a person is called to a thread. Each call is a message of its own, because an edit notifies nobody.

import type { TurnEnding } from '../../../api/conversation.js';
import { escapeText, mentionOf, section, summary } from '../render/blocks.js';
import { duration } from '../render/notice.js';
import type { Thread, TurnView } from './thread.js';

/** After this long without a hand in a turn, its user has probably looked away. */
const LONG_TURN_MS = 60_000;
/** Someone who answers a program's prompts one after another is called for the first only. */
const SAME_EXCHANGE_MS = 30_000;

export const AT_TERMINAL = 'terminal';

/** For a question in words. Whoever is at the terminal sees it there. */
export function callForReply(thread: Thread, at: number, question: string): void {
  const { turn: view } = thread.state;
  if (!view) return;
  const idleMs = at - view.attendedAt;
  const isWatched =
    view.startedBy === AT_TERMINAL
      ? idleMs < LONG_TURN_MS
      : view.askedAt !== undefined && idleMs < SAME_EXCHANGE_MS;
  view.askedAt = at;
  if (isWatched) return;
  const asked = view.startedBy === AT_TERMINAL ? undefined : view.startedBy;
  call(thread, asked ?? thread.session.owner, 'Waiting for your answer.', question);
}

/** For the end of a turn that ran unattended. One that ends with a question has called already. */
export function callAtEnd(
  thread: Thread,
  view: TurnView,
  at: number,
  tookMs: number,
  ending: TurnEnding,
): void {
  const { owner, inputKind } = thread.session;
  const hasAsked = inputKind === 'prose' && view.askedAt !== undefined;
  if (hasAsked || at - view.attendedAt < LONG_TURN_MS) return;
  const verdict = verdictOf(view, `after ${duration(tookMs)}`, ending);
  const about = view.lastWords ?? view.program;
  if (verdict) call(thread, owner, verdict, about && `${verdict} ${about}`);
}

function verdictOf(
  { failedSteps = [] }: TurnView,
  after: string,
  { outcome, exitCode }: TurnEnding,
): string | undefined {
  if (outcome === 'lost') return `❌ Cut short ${after}.`;
  if (outcome !== 'done') return undefined;
  if (exitCode) return `❌ Failed ${after}, with exit code ${exitCode}.`;
  const failedStep = failedSteps.at(-1);
  return failedStep ? `⚠️ Ended ${after}, and a step failed: ${failedStep}` : `Finished ${after}.`;
}

/** `notification` is what a phone shows, where the messages above are out of sight. */
function call(thread: Thread, user: string, text: string, notification = text): void {
  const mention = mentionOf(user);
  if (mention)
    thread.say({ text: mention + summary(notification), blocks: [section(mention + escapeText(text))] });
}
