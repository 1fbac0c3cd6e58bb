import { join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import type { Change, OpenRequest } from './checkpoint.js';
import { closeRequests } from './tools.js';
import { endWithoutStop } from './turns.js';

/** The status file and the hooks are written independently. This is how long a hook gets to explain a status. */
export const HOOK_GRACE_MS = 750;

/** Claude Code's status file. It is the only sign of some dialogs, and of an interrupt before any output. */
export const activitySchema = z.object({
  /** `idle`, `busy`, `waiting` on a dialog, or `shell`: idle with a background command. */
  status: z.string(),
  statusUpdatedAt: z.number(),
  waitingFor: z.string().optional(),
  sessionId: z.guid().optional().catch(undefined),
});

export type Activity = z.output<typeof activitySchema>;

export function activityPath(env: Record<string, string>, pid: number): string {
  return join(claudeFolderOf(env), 'sessions', `${pid}.json`);
}

export function isIdle(activity: Activity | undefined): boolean {
  return activity?.status === 'idle' || activity?.status === 'shell';
}

/** Whether the request's dialog seems to have left the screen. */
export function seemsSettled(request: OpenRequest, activity: Activity | undefined): boolean {
  return activity !== undefined && activity.status !== 'waiting' && activity.statusUpdatedAt > request.at;
}

/** Ends what was ended at the terminal with no hook. */
export function noteActivity(change: Change, activity: Activity): void {
  closeRequests(change, 'terminal', (request) => seemsSettled(request, activity));

  const { turn } = change.state;
  if (turn && !turn.stop && isIdle(activity) && activity.statusUpdatedAt >= turn.startedAt - HOOK_GRACE_MS) {
    endWithoutStop(change);
  }
}

/** The status is older than the one before it, so the clock was set back. What is open began before this status. */
export function noteClockSetBack({ state }: Change, { statusUpdatedAt }: Activity): void {
  if (state.turn) state.turn.startedAt = Math.min(state.turn.startedAt, statusUpdatedAt);
  for (const request of state.requests) request.at = Math.min(request.at, statusUpdatedAt - 1);
}
