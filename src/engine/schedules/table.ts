import type { ScheduleInfo, Timing } from '../../domain/schedule.js';
import type { SessionId } from '../../domain/session.js';
import { type Database, DocumentTable } from '../../store/database.js';

export interface Schedule extends Omit<ScheduleInfo, 'state'> {
  timing: Timing;
  /** That of the command which made it. */
  traceId: string;
  /** Runs in a row that have failed. */
  failures: number;
  isPaused?: boolean;
  /** It goes on with a turn that a usage limit has ended. */
  afterLimit?: boolean;
  /** Its first try came in the limit's last minute. */
  hasRetried?: boolean;
  /** The `foundAt` of the last rollback before it was made. That rollback cannot have lost any of its runs. */
  afterRollback?: number;
  run?: Run;
  /** A direct message to its creator that has not been sent yet. */
  pendingNotice?: string;
}

/** Stored before anything is sent, so that a daemon that starts later goes on with the same run. */
export interface Run {
  dueAt: number;
  /** How many runs it stands for beside its own. */
  missed: number;
  /** Set once it was handed over. */
  sent?: { at: number; session: SessionId; late: boolean };
}

export class ScheduleTable extends DocumentTable<Record<string, Schedule>> {
  constructor(private readonly database: Database) {
    super(database, 'schedules');
  }

  /** Oldest first. */
  all(): Schedule[] {
    return this.database
      .all<{ doc: string }>(`SELECT doc FROM schedules ORDER BY doc ->> 'createdAt', key`)
      .map(({ doc }) => JSON.parse(doc));
  }

  /** Does nothing to one that has been removed. */
  update(id: string, changes: Partial<Schedule>): void {
    const schedule = this.get(id);
    if (schedule) this.set(id, { ...schedule, ...changes });
  }
}

export function infoOf(schedule: Schedule): ScheduleInfo {
  const { id, creator, when, timeZone, prompt, target, nextAt, last, createdAt, run, isPaused } = schedule;
  const state = run ? (run.sent ? 'running' : 'due') : isPaused ? 'paused' : nextAt ? 'waiting' : 'done';
  return { id, state, when, timeZone, nextAt, prompt, target, last, creator, createdAt };
}

export function sessionOf({ target }: Schedule): string | undefined {
  return 'session' in target ? target.session : undefined;
}

export function machineTimeZone(): string {
  return Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC';
}
