// All threads share 50 reactions a minute. When those run low, they go to the replies that have no answer yet.

import type { Budgets } from '../api.js';
import { answersFor } from '../metadata.js';
import type { Part } from './outbox.js';

const METHOD = 'reactions.add';
/** The budget is low when it has no more calls than this. */
const RESERVE = 7;
/** A reaction then waits this long, in case the answer comes. */
const ANSWER_WAIT_MS = 1500;
const REMEMBERED_ANSWERS = 1000;

export function reactionDueAt({ dueAt, since }: Part, budgets: Budgets): number {
  return budgets.isLow(METHOD, RESERVE) ? since + ANSWER_WAIT_MS : dueAt;
}

/** Knows which replies were answered lately. After a restart it knows none, and their reactions are sent. */
export class Reactions {
  private readonly answered = new Set<string>();

  notePosted(parts: Part[]): void {
    for (const { sessionId, traceId, isOutput } of parts) {
      const ts = isOutput && answersFor([{ traceId }]);
      if (ts) this.answered.add(`${sessionId} ${ts}`);
    }
    for (const oldest of this.answered) {
      if (this.answered.size <= REMEMBERED_ANSWERS) break;
      this.answered.delete(oldest);
    }
  }

  /** The answer's metadata marks the reply as taken, as the reaction would, so a restored database still sees that. */
  isNeedless({ sessionId, content }: Part, budgets: Budgets): boolean {
    const isAnswered = content.type === 'reaction' && this.answered.has(`${sessionId} ${content.to.ts}`);
    return isAnswered && budgets.isLow(METHOD, RESERVE);
  }
}
