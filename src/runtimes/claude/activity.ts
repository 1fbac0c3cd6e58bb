import { z } from 'zod';
import { readJson } from '../../host/files/untrusted-file.js';
import type { Pane } from '../../host/tmux/panes.js';
import { isAlive } from '../../host/tmux/processes.js';
import type { Change, OpenRequest } from './checkpoint.js';
import { statusOf } from './screen.js';
import { closeRequests, endWithoutStop } from './turns.js';

/** The status file and the hooks are written independently. This is how long a hook gets to explain a status. */
export const HOOK_GRACE_MS = 750;

/** A screen is weaker evidence than the status file, so it has to stand for longer. */
const SCREEN_GRACE_MS = 3000;

/** The file has no status while Claude Code starts. */
const FIRST_STATUS_MS = 5000;

/** Claude Code's status file. It is the only sign of some dialogs, and of an interrupt before any output. */
const activitySchema = z.object({
  /** `idle`, `busy`, `waiting` on a dialog, or `shell`: idle with a background command. */
  status: z.string(),
  statusUpdatedAt: z.number(),
  waitingFor: z.string().optional(),
  sessionId: z.guid().optional().catch(undefined),
});

export type Activity = z.output<typeof activitySchema>;

/**
 * Finds out what Claude Code is doing. The status file is rewritten in place, so a read may find it empty. A full
 * disk can leave it so, and Claude Code 2.1.358 then never writes it again. From there on the screen stands in.
 */
export class ActivityReader {
  current?: Activity;
  /** Since when the file has been whole, and has not held what Hero expects. */
  private unexpectedSince?: number;
  private evidence = '';
  private changedAt = 0;
  private readAt = 0;
  private unreadableSince?: number;

  constructor(private readonly pane: Pane) {}

  get isFromScreen(): boolean {
    return this.current?.statusUpdatedAt === Number.POSITIVE_INFINITY;
  }

  get hasChangedFormat(): boolean {
    return this.readAt - (this.unexpectedSince ?? this.readAt) >= FIRST_STATUS_MS;
  }

  /** The file could not be read, and it is too early to give up on it. */
  get isInDoubt(): boolean {
    return this.unreadableSince !== undefined && this.readAt - this.unreadableSince < HOOK_GRACE_MS;
  }

  /** Whether the hooks have had time to explain the status, counting from `since` if that is later than its change. */
  hasStood(since = 0): boolean {
    const graceMs = this.isFromScreen ? SCREEN_GRACE_MS : HOOK_GRACE_MS;
    return !this.isInDoubt && this.readAt - Math.max(this.changedAt, since) >= graceMs;
  }

  /** `mayCapture`: whether the screen may have news, which is worth a tmux call. */
  async read(path: string, mayCapture: boolean): Promise<void> {
    this.readAt = performance.now();
    const given = await readJson(z.unknown(), path);
    const activity = activitySchema.safeParse(given).data;
    this.unexpectedSince = given && !activity ? (this.unexpectedSince ?? this.readAt) : undefined;
    this.unreadableSince = activity ? undefined : (this.unreadableSince ?? this.readAt);
    if (activity) return this.take(activity, JSON.stringify(activity));
    if (this.isInDoubt || (this.isFromScreen && !mayCapture)) return;

    const screen = await this.pane.screen({ escapes: true });
    // The screen shows the present, which is later than any hook.
    this.take({ status: statusOf(screen), statusUpdatedAt: Number.POSITIVE_INFINITY }, screen);
  }

  private take(activity: Activity, evidence: string): void {
    if (evidence === this.evidence) return;
    this.current = activity;
    this.evidence = evidence;
    this.changedAt = this.readAt;
  }
}

export function isIdle(activity: Activity | undefined): boolean {
  return activity?.status === 'idle' || activity?.status === 'shell';
}

/** Whether the request's dialog seems to have left the screen. */
export function seemsSettled(request: OpenRequest, activity: Activity | undefined): boolean {
  // A form has no dialog while its hook waits.
  if (request.type === 'form') return !isAlive(request.hookPid);
  return activity !== undefined && activity.status !== 'waiting' && activity.statusUpdatedAt > request.at;
}

/** Ends what was ended at the terminal with no hook. */
export function noteActivity(change: Change, activity: Activity): void {
  closeRequests(change, 'withdrawn', (request) => request.type === 'form' && seemsSettled(request, activity));
  closeRequests(change, 'terminal', (request) => seemsSettled(request, activity));

  const { turn } = change.state;
  if (turn && !turn.stop && isIdle(activity) && activity.statusUpdatedAt >= turn.startedAt - HOOK_GRACE_MS) {
    endWithoutStop(change);
  }
}
