// While a turn runs, the thread's newest message says what it is doing and for how long.

import type { Turn } from '../../../api/conversation.js';
import { oneLine } from '../../../domain/text.js';
import { commandsOf } from '../../../policy/shell-syntax.js';
import { renderProgress, renderTally } from '../render/notice.js';
import { URGENCY } from '../send/outbox.js';
import { reopenScreen, screenKey } from './output.js';
import { progressKey, type Thread, type TurnView } from './thread.js';

/** A turn that ends sooner gets no progress line: one with steps, and one without. */
const STEPS_GRACE_MS = 700;
const GRACE_MS = 3000;
/** The line moves below a later message only if the turn goes on for this long after it. */
const MOVE_MS = 1500;

/** Words that begin a command and name no program worth showing. */
const SHELL_WORDS =
  /^(cd|echo|printf|export|source|set|read|for|while|until|if|case|fi|done|esac|true|\[|\.|:)$/;
const BEFORE_PROGRAM = /^(do|then|else|time|env|sudo|\w+=.*|[({!]*)$/;

/** All threads share 50 edits a minute, so the clock moves less often as the turn grows older. */
function clockStepMs(ageMs: number): number {
  if (ageMs < 30_000) return 5000;
  return ageMs < 300_000 ? 15_000 : 60_000;
}

/** Brings the line up to date, and gives the time at which it next needs that. */
export function updateProgress(thread: Thread, now: number): number | undefined {
  const { session, state } = thread;
  const { turn: view } = state;
  const { turn } = state.conversation;
  if (!view || !turn) return undefined;

  const reopensAt = reopenScreen(thread, view);
  if (reopensAt) return reopensAt;

  // Then the newest message says what is needed, or shows the program itself.
  const waits = view.waitsFor?.length || session.awaitsReply || session.state === 'paused';
  if (waits || thread.isOpen(screenKey(view))) {
    takeDown(thread, view);
    view.coveredAt = undefined;
    return undefined;
  }

  const firstAt = turn.startedAt + (turn.progress ? STEPS_GRACE_MS : GRACE_MS);
  const moveAt = view.coveredAt === undefined ? undefined : view.coveredAt + MOVE_MS;
  const dueAt = Math.max(firstAt, moveAt ?? 0);
  // A time far ahead was noted by a clock that has since been set back.
  if (now < dueAt && dueAt - now <= GRACE_MS) return dueAt;
  if (moveAt !== undefined) takeDown(thread, view);
  view.coveredAt = undefined;

  const key = progressKey(view);
  const stepMs = clockStepMs(now - turn.startedAt);
  const hasNews = view.clockAt === undefined || !thread.isOpen(key);
  if (!hasNews && Math.abs(now - (view.clockAt ?? 0)) < stepMs) return (view.clockAt ?? now) + stepMs;

  view.clockAt = now;
  const progress = { doing: doingOf(thread, turn, view), steps: turn.progress, forMs: now - turn.startedAt };
  const interrupt = session.phase === 'mirrored' ? undefined : { session: session.id, turn: turn.id };
  thread.show(key, renderProgress(progress, interrupt), 0, hasNews ? URGENCY.live : URGENCY.decoration);
  return now + stepMs;
}

function takeDown(thread: Thread, view: TurnView): void {
  if (!thread.isOpen(progressKey(view))) return;
  thread.remove(progressKey(view));
  view.moves = (view.moves ?? 0) + 1;
}

function doingOf({ session }: Thread, turn: Turn, view: TurnView): string {
  if (session.inputKind === 'commands') return `Running ${view.program ?? 'a command'}`;
  const step = Object.values(turn.runningSteps).at(-1);
  if (step) return step;
  const doing = Object.keys(view.streaming).length > 0 ? 'Writing' : 'Thinking';
  return turn.progress ? `${doing} after ${turn.progress.latest}` : doing;
}

/** The line stays as a count of the turn's steps, unless those are listed or it would come after all else. */
export function endProgress(thread: Thread, turn: Turn, view: TurnView, tookMs: number): void {
  const key = progressKey(view);
  const stays = thread.mayBeShown(key) ? !thread.session.verbose : !view.spoke;
  if (!turn.progress || !stays) thread.remove(key);
  else thread.finish(key, renderTally(turn.progress, tookMs, Object.keys(turn.runningSteps).length));
}

/** The first program that a command line runs, with its subcommand: `npm test` of `cd app && npm test -- -u`. */
export function programIn(commandLine: string): string | undefined {
  for (const { words } of commandsOf(commandLine.slice(0, 2000)) ?? []) {
    const [program = '', next = ''] = words.slice(words.findIndex((word) => !BEFORE_PROGRAM.test(word)));
    if (!/^[\w./~-]+$/.test(program) || SHELL_WORDS.test(program)) continue;
    return oneLine(/^[a-z]+$/.test(next) ? `${program} ${next}` : program, 60);
  }
  return undefined;
}
