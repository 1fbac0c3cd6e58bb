import type { Actor, FrontEnd } from './actor.js';
import type { Opaque, SessionId } from './session.js';

export type Timing =
  | { type: 'once'; at: number }
  | { type: 'cron'; pattern: string }
  /** Counted from `since`, whatever the clocks do. */
  | { type: 'interval'; everyMs: number; since: number };

/** Where a schedule's prompt goes: to one session, or each time to a new one. */
export type ScheduleTarget =
  | { session: SessionId }
  | {
      start: {
        runtime: string;
        repo: string;
        profile?: string;
        model?: string;
        worktree?: boolean;
        on?: string;
      };
      place?: Opaque;
    };

export interface ScheduleResult {
  at: number;
  outcome: 'done' | 'failed';
  detail?: string;
  session?: SessionId;
  late?: boolean;
}

/** As `hero schedules --json` prints it. */
export interface ScheduleInfo {
  id: string;
  creator: Actor & { via: FrontEnd };
  /** How its time was understood. */
  when: string;
  timeZone: string;
  prompt: string;
  target: ScheduleTarget;
  /** `due`: its session is busy, so the run waits. */
  state: 'waiting' | 'due' | 'running' | 'paused' | 'done';
  nextAt?: number;
  last?: ScheduleResult;
  createdAt: number;
}

/** Such as "Mon 4 Jan, 08:30". Seconds show if there are any, and the year if it is not this one. */
export function timeInWords(time: number, timeZone: string, now = Date.now()): string {
  const yearOf = (at: number): string =>
    new Date(at).toLocaleDateString('en-GB', { timeZone, year: 'numeric' });
  const year = yearOf(time) === yearOf(now) ? undefined : 'numeric';
  const second = time % 60_000 < 1000 ? undefined : '2-digit';
  const date = new Date(time);
  const day = date.toLocaleDateString('en-GB', {
    timeZone,
    weekday: 'short',
    day: 'numeric',
    month: 'short',
    year,
  });
  return `${day.replace(',', '')}, ${date.toLocaleTimeString('en-GB', { timeZone, hour: '2-digit', minute: '2-digit', second })}`;
}

/** What it will do next, and what came of its last run. */
export function scheduleInWords({ state, nextAt, last, timeZone }: ScheduleInfo): string {
  const next = {
    waiting: nextAt && `next ${timeInWords(nextAt, timeZone)}`,
    due: 'due, and waits for its session',
    running: 'running',
    paused: 'paused',
    done: 'no more runs',
  }[state];
  const outcome =
    last && `${last.outcome}${last.late ? ', late' : ''}${last.detail ? ` (${last.detail})` : ''}`;
  return [next, last && `last ${timeInWords(last.at, timeZone)}: ${outcome}`].filter(Boolean).join(' · ');
}

export function targetInWords(target: ScheduleTarget): string {
  return 'session' in target
    ? `to session ${target.session}`
    : `a new ${target.start.runtime} session in ${target.start.repo}${target.start.on ? ` on ${target.start.on}` : ''}`;
}
