import { z } from 'zod';
import { type ConversationEvent, saidIn, type TurnEnding } from '../../api/conversation.js';
import { conversationAfter } from '../../api/journal-reader.js';
import { HeroError } from '../../domain/errors.js';
import { isLive, type Session } from '../../domain/session.js';
import { MAX_WAIT_SECONDS } from '../../policy/bridge.js';
import { sessionVerb } from '../commands/command.js';
import { JournalFeed } from '../journal/feed.js';
import { assertNotOwn, sessionField, summaryOf } from './guards.js';

const USUAL_WAIT_SECONDS = 30;
const MAX_TEXT_CHARACTERS = 1000;
/** For what changes with no entry, such as the number of waiting inputs. */
const RECHECK_MS = 200;
const KEPT_CHARACTERS = 4000;

const GOALS = ['text', 'exit', 'turn_end'] as const;
type Goal = (typeof GOALS)[number];
type Outcome = Goal | 'stopped' | 'undelivered' | 'timeout';

const seconds = `must be from 0 to ${MAX_WAIT_SECONDS}`;

export const waitForOutput = sessionVerb({
  name: 'wait_for_output',
  summary:
    "Wait until a worker prints a text, its command exits, or its turn ends. All since the worker's newest input counts, also what came before this call. `outcome` says what happened; after a timeout you may wait again.",
  access: 'owner',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({
    session: sessionField,
    text: z
      .string()
      .min(1, 'is empty')
      .max(MAX_TEXT_CHARACTERS, `is longer than ${MAX_TEXT_CHARACTERS} characters`)
      .optional()
      .describe('Exact text, not a pattern'),
    until: z
      .enum(GOALS, `must be one of ${GOALS.join(', ')}`)
      .optional()
      .describe('By default text if one is given, else turn_end'),
    timeout_seconds: z
      .number(seconds)
      .min(0, seconds)
      .max(MAX_WAIT_SECONDS, seconds)
      .default(USUAL_WAIT_SECONDS),
    after: z
      .int()
      .min(0)
      .optional()
      .describe('The `cursor` of an earlier result, to look from there instead'),
  }),
  async run(context, { text, until = text ? 'text' : 'turn_end', timeout_seconds, after }) {
    const { store } = context;
    const { id } = context.session;
    assertNotOwn(context, 'wait for');
    if ((until === 'text') !== (text !== undefined)) {
      throw new HeroError('invalid_input', 'Give `text` to wait for a text, and leave it out otherwise.');
    }

    const deadline = performance.now() + timeout_seconds * 1000;
    const watch = new OutputWatch(text);
    const journal = new JournalFeed(store);
    const [newest] = store.journal.read({
      sessionId: id,
      kinds: ['input.queued'],
      newestFirst: true,
      limit: 1,
    });
    let cursor = after ?? newest?.seq ?? 0;
    for (;;) {
      // Read before the events, so that all which led to this state is among them.
      const session = store.sessions.get(id) ?? context.session;
      const isSettled = !session.turnId && store.inputs.countWaiting(id) === 0;
      for await (const { entry, event } of conversationAfter(journal, { sessionId: id, after: cursor })) {
        watch.take(event);
        cursor = entry.seq;
        if (watch.found) break;
      }

      const draft = store.drafts.get(id)?.text ?? '';
      const reached = watch.wouldFind(draft) ? 'text' : outcomeOf(until, watch, session, isSettled);
      const outcome = reached ?? (performance.now() >= deadline ? 'timeout' : undefined);
      if (outcome) {
        watch.add(draft);
        const { output, ended, undelivered } = watch;
        const result = { outcome, exit_code: ended?.exitCode, error: undelivered ?? ended?.error, output };
        return { text: '', data: { ...summaryOf(store, session), ...result, cursor } };
      }
      await store.journal.changed(Math.min(RECHECK_MS, deadline - performance.now()));
    }
  },
});

/** What ends the wait, other than the text and the clock. */
function outcomeOf(
  goal: Goal,
  watch: OutputWatch,
  session: Session,
  isSettled: boolean,
): Outcome | undefined {
  const { ended, undelivered } = watch;
  if (!isLive(session.state)) return goal === 'exit' && session.state !== 'error' ? 'exit' : 'stopped';
  if (undelivered) return 'undelivered';
  if (!ended || !isSettled) return undefined;

  if (session.inputKind === 'prose') return goal === 'exit' ? undefined : 'turn_end';
  // A command that succeeded may have left a background job, which can still print the text.
  if (goal === 'text') return ended.exitCode === 0 ? undefined : 'exit';
  return goal;
}

/** Follows one session's events, in constant memory: what it said last, and how its newest input fared. */
class OutputWatch {
  /** The end of the output; once the text is found, the part around it. */
  output = '';
  found = false;
  ended?: TurnEnding;
  /** Why the newest input did not arrive, or may not have. */
  undelivered?: string;

  /** `wanted` is at most half of what is kept, so it is found across the border of two events too. */
  constructor(private readonly wanted?: string) {}

  take(event: ConversationEvent): void {
    this.add(saidIn(event));
    switch (event.kind) {
      case 'input.queued':
      case 'input.dispatched':
      case 'turn.started':
        this.ended = undefined;
        this.undelivered = undefined;
        break;
      case 'input.refused':
      case 'input.uncertain':
        this.undelivered = event.why;
        break;
      case 'turn.ended':
        this.ended = event;
        break;
    }
  }

  /** Whether the text is in what has been said, followed by an unfinished line or message. */
  wouldFind(draft: string): boolean {
    return this.found || (this.wanted !== undefined && (this.output + draft).includes(this.wanted));
  }

  add(text: string): void {
    if (this.found) return;
    const all = this.output + text;
    const at = this.wanted === undefined ? -1 : all.indexOf(this.wanted);
    this.found = at >= 0;
    this.output = (this.found ? all.slice(0, at + KEPT_CHARACTERS / 2) : all).slice(-KEPT_CHARACTERS);
  }
}
