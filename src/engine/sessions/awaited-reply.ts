// A question in words opens no request, and still means that the session needs a person.

import type { Cause } from '../../domain/actor.js';
import { oneLine, tailOf } from '../../domain/text.js';
import type { SessionRecord } from './record.js';

const QUESTION_CHARACTERS = 300;
/** Room for a question and the list of choices under it. */
const ENDING_CHARACTERS = 2000;

const LIST_ITEM = /^\s*([-*+•]|\w{1,2}[.)])\s|^\s{2}/;
/** Emphasis, quotes, brackets and emoji may follow the mark. */
const ENDS_IN_QUESTION = /[?？؟][^\p{L}\p{N}`]{0,8}$/u;
const HAS_QUESTION = /[\p{L}\p{N}`*_)"”][?？؟][*_]{0,2}(\s|$)/u;

/** Idempotent while the reply is awaited. */
export function awaitReply(record: SessionRecord, question: string, cause?: Cause): void {
  if (record.session.awaitsReply) return;
  record.update({ awaitsReply: true });
  const shown = oneLine(record.store.redact(question), QUESTION_CHARACTERS);
  record.append({ kind: 'reply.awaited', question: shown }, cause);
}

export function stopAwaitingReply(record: SessionRecord): void {
  if (record.session.awaitsReply) record.change({ awaitsReply: false });
}

/** The question with which an agent ends this turn, unless the answer is on its way or is another agent's to give. */
export function closingQuestion(record: SessionRecord, turnId: string): string | undefined {
  const { store, id, session } = record;
  if (session.inputKind !== 'prose' || store.inputs.hasUnread(id)) return undefined;
  const [last] = store.journal.read({
    sessionId: id,
    kinds: ['message', 'step'],
    newestFirst: true,
    limit: 1,
  });
  if (last?.event.kind !== 'message' || last.event.turnId !== turnId) return undefined;
  const question = questionAtEnd(last.event.markdown);
  const isForPerson = (): boolean =>
    !/^(bridge|personal)$/.test(store.journal.queuedIn(record.bookkeeping.traceId)?.actor.via ?? '');
  return question && isForPerson() ? question : undefined;
}

/** The last line of a message if it asks something, or else the question above a closing list of choices. */
export function questionAtEnd(markdown: string): string | undefined {
  const lines = tailOf(markdown, ENDING_CHARACTERS)
    .split('\n')
    .map((line) => line.trimEnd())
    .filter(Boolean);
  const last = lines.at(-1) ?? '';
  if (LIST_ITEM.test(last) ? ENDS_IN_QUESTION.test(last) : asks(last)) return last;
  const lead = lines.findLast((line) => !LIST_ITEM.test(line)) ?? '';
  return ENDS_IN_QUESTION.test(lead) ? lead : undefined;
}

function asks(line: string): boolean {
  return ENDS_IN_QUESTION.test(line) || HAS_QUESTION.test(line.replace(/`[^`]*`/g, 'code'));
}
