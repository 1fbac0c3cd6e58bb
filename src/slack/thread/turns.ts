import type { Entry, EventOf } from '../../domain/events.js';
import { section } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { calling, callOf } from '../render/people.js';
import { duration, quietLine } from '../render/steps.js';
import { endAnswers } from './answers.js';
import { breakOutput, endOutput, screenKey } from './output.js';
import { endSteps } from './steps.js';
import type { Thread } from './thread.js';

/** After this long without a hand in a turn, the owner has probably looked away. */
const LONG_TURN_MS = 60_000;

type Ending = Omit<EventOf<'turn.ended'>, 'kind' | 'turnId'>;

export function onTurnStarted(thread: Thread, { at, trail }: Entry, turnId: string): void {
  const { state } = thread;
  endTurn(thread, at, { outcome: 'done' });
  breakOutput(thread);
  state.turn = {
    id: turnId,
    startedAt: at,
    attendedAt: at,
    trail: trail ?? state.nextTrail,
    runningSteps: {},
    streaming: {},
    finishedMessages: [],
  };
  state.nextTrail = undefined;
}

export function endTurn(thread: Thread, at: number, ending: Ending): void {
  const { turn } = thread.state;
  const { owner, reads } = thread.session;
  const remark = remarkOn(ending);
  if (turn) {
    thread.seal(screenKey(turn));
    endAnswers(thread, turn);
    endSteps(thread, turn, at - turn.startedAt);
    if (reads === 'commands') endOutput(thread, turn, ending.outcome !== 'done', remark);
    else if (remark && ending.outcome !== 'failed') thread.say(quietLine(remark));
  }

  if (ending.outcome === 'failed') {
    const text = ending.error ?? 'The turn failed. `!screen` shows the terminal; reply to try again.';
    thread.say(calling(owner, renderNotice({ text: `❌ ${text}` })));
  } else if (turn && ending.outcome === 'done' && at - turn.attendedAt >= LONG_TURN_MS && callOf(owner)) {
    // Its own message, because a mention that an edit adds notifies nobody.
    const text = `${callOf(owner)}Finished after ${duration(at - turn.startedAt)}.`;
    thread.say({ text, blocks: [section(text)] });
  }
  thread.state.turn = undefined;
}

function remarkOn({ outcome, exitCode }: Ending): string | undefined {
  if (outcome === 'interrupted') return exitCode ? `Interrupted (exit code ${exitCode})` : 'Interrupted';
  if (outcome === 'lost') return 'Cut short: the program went away';
  if (exitCode) return `✗ exit code ${exitCode}`;
  return outcome === 'failed' ? '✗ Failed' : undefined;
}
