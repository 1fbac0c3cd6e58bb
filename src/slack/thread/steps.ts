import type { EventOf } from '../../domain/events.js';
import { quietLine, renderProgress, renderStep, stepTitle } from '../render/steps.js';
import type { Thread, Turn } from './thread.js';

/** A turn that answers within this time gets no progress line. */
const GRACE_MS = 700;

const progressKey = (turn: Turn): string => `progress:${turn.id}`;
const stepKey = (stepId: string): string => `step:${stepId}`;

export function onStep(thread: Thread, turn: Turn, step: EventOf<'step'>): void {
  const { stepId, status } = step;
  const known = Object.hasOwn(turn.runningSteps, stepId);
  turn.progress = {
    steps: (turn.progress?.steps ?? 0) + (known ? 0 : 1),
    failed: (turn.progress?.failed ?? 0) + (status === 'failed' ? 1 : 0),
    latest: stepTitle(step.title),
  };
  if (status === 'running') turn.runningSteps[stepId] = turn.progress.latest;
  else delete turn.runningSteps[stepId];

  const { verbose } = thread.session;
  if (!verbose) thread.show(progressKey(turn), renderProgress(turn.progress), GRACE_MS);
  if (!verbose && !thread.isOpen(stepKey(stepId))) return;
  if (status === 'running') thread.show(stepKey(stepId), renderStep(step), GRACE_MS);
  else thread.finish(stepKey(stepId), renderStep(step));
  turn.spoke = true;
}

/** A progress line must not hold up what is worth more. The next step brings it back, below. */
export function hideProgressIfUnsent(thread: Thread): void {
  if (thread.state.turn) thread.dropIfUnsent(progressKey(thread.state.turn));
}

export function endSteps(thread: Thread, turn: Turn, tookMs: number): void {
  for (const [stepId, title] of Object.entries(turn.runningSteps)) {
    if (thread.isOpen(stepKey(stepId)))
      thread.finish(stepKey(stepId), quietLine(`${title} (did not finish)`));
  }
  if (!turn.progress) return;
  if (turn.spoke && !thread.mayBeShown(progressKey(turn))) hideProgressIfUnsent(thread);
  else
    thread.finish(
      progressKey(turn),
      renderProgress(turn.progress, tookMs, Object.keys(turn.runningSteps).length),
    );
}
