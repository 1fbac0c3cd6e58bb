import type { Logger } from 'pino';
import { type Caller, type Engine, MAY_HAVE_RUN, type SessionInfo } from '../../api/engine.js';
import { commandLineIn } from '../../api/verbs.js';
import { HERO } from '../../domain/actor.js';
import { SerialJob } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import type { EventOf, NoticeExtras } from '../../domain/events.js';
import { type ScheduleResult, timeInWords } from '../../domain/schedule.js';
import { isStarting, type SessionId } from '../../domain/session.js';
import { count, oneLine } from '../../domain/text.js';
import { DAY_MS } from '../../domain/time.js';
import type { Services } from '../commands/command.js';
import { needsOfflineMachine } from '../commands/machines.js';
import { machineTimeZone, type Run, type Schedule, ScheduleTable } from './table.js';

/** Timers stand still while the machine sleeps, so the clock is looked at this often. */
const LONGEST_WAIT_MS = 15_000;
const RUNNING_POLL_MS = 500;
const LATE_MS = 30_000;
const MOST_FAILURES = 3;
/** Missed runs are counted up to here. */
const MOST_COUNTED = 30;
/** An idle agent that has taken a prompt and begun no turn for this long has dropped it. */
const NO_TURN_MS = 120_000;
/** A schedule with no more runs stays in the list for this long, with its result. */
const KEEP_DONE_MS = DAY_MS;
const DETAIL_CHARACTERS = 200;
/** A usage limit names its end to the minute. */
const LIMIT_MARGIN_MS = 65_000;

type Outcome = Pick<ScheduleResult, 'outcome' | 'detail'>;

interface Parts extends Pick<Services, 'store' | 'threads' | 'settings' | 'fleet'> {
  engine: Pick<Engine, 'run' | 'read'>;
  log: Logger;
  now(): number;
}

/**
 * Runs each schedule as its creator, through the same door as any command. A run's trace id is made of the schedule's
 * id and the time that it was due, so handing it over again after a crash takes effect once.
 */
export class Scheduler {
  private readonly table: ScheduleTable;
  private readonly job: SerialJob;
  readonly now: () => number;
  private timer?: NodeJS.Timeout;
  /** The schedules whose creators are being written to. */
  private readonly telling = new Set<string>();
  private stopped = false;

  constructor(private readonly parts: Parts) {
    this.table = new ScheduleTable(parts.store.db);
    this.now = parts.now;
    this.job = new SerialJob(
      () => this.pass(),
      (err) => parts.log.warn({ err }, 'Could not look at the schedules'),
    );
  }

  /** Call it at the start, and after a schedule has changed. Resolves after a look at all of them. */
  wake(): Promise<void> {
    return this.job.request();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.job.idle();
  }

  private async pass(): Promise<void> {
    clearTimeout(this.timer);
    for (const { id } of this.stopped ? [] : this.table.all()) {
      if (this.stopped) return;
      await this.advance(id).catch((err) =>
        this.parts.log.warn({ err, schedule: id }, 'Could not run a schedule'),
      );
    }
    if (this.stopped) return;
    const waits = this.table
      .all()
      .map(({ run, nextAt = Infinity }) => (run ? RUNNING_POLL_MS : nextAt - this.now()));
    // One that is due and could not be stored, as on a full disk, is not tried in a loop.
    const waitMs = Math.min(LONGEST_WAIT_MS, ...waits.map((wait) => (wait < 0 ? RUNNING_POLL_MS : wait)));
    if (waits.length > 0) this.timer = setTimeout(() => void this.wake(), waitMs).unref();
  }

  private async advance(id: string): Promise<void> {
    const { table } = this;
    const underWay = table.get(id);
    if (underWay?.run?.sent) await this.follow(underWay, underWay.run, underWay.run.sent);

    const schedule = table.get(id);
    if (!schedule) return;
    const { target, run, nextAt, isPaused, last, pendingNotice, creator } = schedule;
    if (pendingNotice)
      this.tell(id, creator.id, pendingNotice).catch((err) =>
        this.parts.log.warn({ err }, 'Could not tell of a schedule'),
      );
    const session = 'session' in target ? await this.sessionOf(target.session) : undefined;
    const isOver = !nextAt && !isPaused && this.now() - (last?.at ?? 0) > KEEP_DONE_MS;
    const hasLostSession = 'session' in target && (!session || session.endedAt);
    if (!run && !pendingNotice && (isOver || hasLostSession)) return this.remove(schedule, session);

    const isHandedOver = run && this.parts.store.journal.traceHas(traceOf(id, run), 'command');
    if (!run?.sent && !isHandedOver && nextAt !== undefined && nextAt <= this.now())
      await this.begin(schedule, nextAt);
    const due = table.get(id);
    if (due?.run && !due.run.sent) await this.send(due, due.run, session);
  }

  private remove({ id, nextAt }: Schedule, session?: SessionInfo): void {
    this.parts.store.transaction(() => {
      this.table.delete(id);
      if (session && nextAt)
        this.notify(session.id, {}, `Removed schedule \`${id}\`, since this session has ended.`);
    });
  }

  /** All the times that have passed become one run, together with one that still waits to be sent. */
  private async begin({ id, timing, timeZone, run: waiting }: Schedule, dueAt: number): Promise<void> {
    const { nextTime } = await import('./timing.js');
    const now = this.now();
    const run = waiting ? { ...waiting, missed: waiting.missed + 1 } : { dueAt, missed: 0 };
    for (
      let time = nextTime(timing, timeZone, dueAt);
      time !== undefined && time <= now && run.missed < MOST_COUNTED;
      run.missed++
    )
      time = nextTime(timing, timeZone, time);
    this.parts.store.transaction(() => {
      this.table.update(id, { run, nextAt: nextTime(timing, timeZone, now) });
      if (!waiting) this.audit(id, run, { what: 'due' });
    });
    await this.parts.store.disk.sync();
  }

  private async send(schedule: Schedule, run: Run, session?: SessionInfo): Promise<void> {
    const { store, engine, fleet } = this.parts;
    const { id, target, prompt, timeZone } = schedule;
    const caller = callerOf(schedule, run);
    const isRepeat = store.journal.traceHas(caller.traceId, 'command');
    // Sent now, it would be typed into a running program, or steer a turn that it has nothing to do with.
    if (session && !session.endedAt && !isRepeat && isBusy(session)) return;
    if ('start' in target && !isRepeat && needsOfflineMachine(this.parts, target.start)) return;
    if (!this.table.get(id) || fleet?.isPending(caller.traceId)) return;

    const { until = 0, foundAt } = store.state.get('rollback') ?? {};
    const isInDoubt = !isRepeat && run.dueAt <= until && schedule.afterRollback !== foundAt;
    if (isInDoubt) return this.finish(schedule, run, { outcome: 'failed', detail: MAY_HAVE_RUN });
    try {
      if ('session' in target) {
        if (schedule.afterLimit) await this.closeLimitMenu(caller, session);
        // As a reply, a shell's command would be straightened.
        const isExact = session?.inputKind === 'commands' && !commandLineIn(prompt);
        const said = isExact ? { verb: 'send', input: { text: prompt } } : { reply: prompt };
        const reply = await engine.run({ caller: { ...caller, sessionId: target.session }, ...said });
        if (!reply.isPrivate && (reply.text || reply.block))
          this.notify(target.session, caller, reply.text, { block: reply.block });
      } else {
        await this.stopEarlierSession(schedule, caller);
        const origin = target.place && { place: target.place };
        await engine.run({
          caller: { ...caller, origin },
          verb: 'start',
          input: { ...target.start, prompt },
        });
      }
    } catch (error) {
      if (!(error instanceof HeroError) || error.code === 'storage') throw error;
      if (error.code === 'pending') return;
      return this.finish(schedule, run, { outcome: 'failed', detail: error.message });
    }

    const sentTo = session?.id ?? (await engine.read('sessions', { startedIn: caller.traceId }))[0]?.id ?? '';
    const sent = { at: this.now(), session: sentTo, late: this.now() - run.dueAt > LATE_MS };
    const others =
      run.missed > 0
        ? `, and stands for ${run.missed >= MOST_COUNTED ? 'many more runs' : count(run.missed, 'more run')} that were missed`
        : '';
    store.transaction(() => {
      this.table.update(id, { run: { ...run, sent } });
      if (sent.late)
        this.notify(
          sentTo,
          caller,
          `This run of schedule \`${id}\` is late. It was due ${timeInWords(run.dueAt, timeZone)}${others}.`,
        );
    });
  }

  /** Escape in the usage limit's menu means "wait for the reset", which the user has chosen. */
  private async closeLimitMenu(caller: Caller, session?: SessionInfo): Promise<void> {
    const menu = session?.requests.find(({ request }) => request.type === 'dialog' && request.freeKeys);
    if (!menu) return;
    const input = { session: session?.id, request: menu.id, keys: ['Escape'] };
    await this.runBestEffort(caller, 'key', input);
  }

  /** An idle session counts towards the session limit for a day. One that a person has written in is left alone. */
  private async stopEarlierSession({ last }: Schedule, caller: Caller): Promise<void> {
    const earlier = last?.session ? await this.sessionOf(last.session) : undefined;
    if (earlier?.state !== 'idle' || isBusy(earlier) || earlier.requests.length > 0) return;
    const said = this.parts.store.journal.read({
      sessionId: earlier.id,
      kinds: ['input.queued', 'prompt.typed'],
      limit: 2,
    });
    if (said.length < 2) await this.runBestEffort(caller, 'stop', { session: earlier.id });
  }

  private async runBestEffort(caller: Caller, verb: string, input: { session?: SessionId }): Promise<void> {
    const { engine, log } = this.parts;
    await engine
      .run({ caller: { ...caller, traceId: `${caller.traceId}:${verb}:${input.session}` }, verb, input })
      .catch((err) => log.debug({ err }, `A schedule could not ${verb}`));
  }

  private async follow(schedule: Schedule, run: Run, sent: NonNullable<Run['sent']>): Promise<void> {
    const caller = callerOf(schedule, run);
    const session = await this.sessionOf(sent.session);
    const outcome = this.outcomeOf(caller.traceId, sent.at, session);
    if (!outcome) return;
    // Its prompt would wait for the next start, and run then beside that run's own.
    if (session?.state === 'error' && session.waitingInputs > 0)
      await this.runBestEffort(caller, 'stop', { session: session.id });
    if (!(await this.waitsOutLimit(schedule, outcome))) this.finish(schedule, run, outcome);
  }

  /** If a try came in the limit's last minute, schedules one more and gives true. */
  private async waitsOutLimit(
    { id, afterLimit, hasRetried }: Schedule,
    { detail }: Outcome,
  ): Promise<boolean> {
    if (!afterLimit || hasRetried || !detail) return false;
    const { resetTimeIn } = await import('./timing.js');
    const resetsAt = resetTimeIn(detail, machineTimeZone(), this.now());
    if (!resetsAt || resetsAt > this.now()) return false;
    this.table.update(id, { run: undefined, hasRetried: true, nextAt: resetsAt + LIMIT_MARGIN_MS });
    return true;
  }

  /** Nothing while the run goes on. */
  private outcomeOf(traceId: string, sentAt: number, session?: SessionInfo): Outcome | undefined {
    const { journal } = this.parts.store;
    const failed = (detail?: string): Outcome => ({ outcome: 'failed', detail });
    const kinds = [
      'input.queued',
      'command.refused',
      'input.refused',
      'input.uncertain',
      'input.joined',
      'turn.started',
    ];
    const trace = journal.read({ traceId, kinds });
    // A command such as `!diff` is over when it has been answered.
    if (trace.length === 0) return this.parts.fleet?.isPending(traceId) ? undefined : { outcome: 'done' };
    for (const { event } of trace) if ('why' in event) return failed(event.why);

    const began = trace.findLast(({ event }) => 'turnId' in event);
    const [end] = began
      ? journal.read({ sessionId: session?.id, kinds: ['turn.ended'], after: began.seq, limit: 1 })
      : [];
    if (end?.event.kind === 'turn.ended') {
      const { outcome, exitCode, error } = end.event;
      if (outcome === 'done') return exitCode ? failed(`exit code ${exitCode}`) : { outcome };
      return failed(error ?? (outcome === 'interrupted' ? 'It was interrupted.' : 'It was cut short.'));
    }
    if (!session || session.state === 'error' || session.endedAt)
      return failed(session?.reason ?? 'Its session has ended.');
    if (began || isBusy(session)) return undefined;
    const [accepted] = journal.read({ traceId, kinds: ['input.accepted'] });
    const isAction = trace.some(({ event }) => event.kind === 'input.queued' && event.text.startsWith('!'));
    if (accepted && isAction) return { outcome: 'done' };
    return this.now() - sentAt > NO_TURN_MS ? failed('The agent began no turn.') : undefined;
  }

  private finish(schedule: Schedule, run: Run, { outcome, detail: whole }: Outcome): void {
    const { id, target, nextAt, timeZone, failures: before } = schedule;
    const detail = whole && oneLine(this.parts.store.redact(whole), DETAIL_CHARACTERS);
    const session = run.sent?.session ?? ('session' in target ? target.session : undefined);
    const failures = outcome === 'failed' ? before + 1 : 0;
    const isPaused = failures >= MOST_FAILURES && nextAt !== undefined;
    const last = { at: this.now(), outcome, detail, session, late: run.sent?.late || undefined };
    const text = isPaused
      ? `Schedule \`${id}\` has failed ${failures} times in a row, so it is paused. The last time: ${detail} \`reschedule ${id}\` resumes it.`
      : !run.sent && `Schedule \`${id}\` did not run, ${timeInWords(run.dueAt, timeZone)}. ${detail}`;

    this.parts.store.transaction(() => {
      const pendingNotice = text && !session ? `${isPaused ? '⏸️' : '⚠️'} ${text}` : undefined;
      this.table.update(id, {
        run: undefined,
        last,
        failures,
        pendingNotice,
        ...(isPaused && { isPaused, nextAt: undefined }),
      });
      this.audit(id, run, { what: outcome, detail }, session);
      if (isPaused) this.audit(id, run, { what: 'paused' }, session);
      const buttons = isPaused
        ? [{ label: 'Resume schedule', verb: 'reschedule', input: { id } }]
        : undefined;
      if (text && session) this.notify(session, callerOf(schedule, run), text, { buttons }, 'error');
    });
  }

  private async tell(id: string, user: string, text: string): Promise<void> {
    if (this.telling.has(id)) return;
    this.telling.add(id);
    await this.parts.threads.tell(user, text);
    this.telling.delete(id);
    if (!this.stopped && this.table.get(id)?.pendingNotice === text)
      this.table.update(id, { pendingNotice: undefined });
  }

  private notify(
    session: SessionId,
    { traceId }: { traceId?: string },
    text: string,
    extras: NoticeExtras = {},
    level: 'info' | 'error' = 'info',
  ): void {
    this.parts.store.journal.append(
      session,
      { kind: 'notice', level, text, ...extras },
      { actor: HERO, traceId },
    );
  }

  private audit(
    id: string,
    run: Run,
    event: Omit<EventOf<'schedule'>, 'kind' | 'id'>,
    session?: SessionId,
  ): void {
    this.parts.store.journal.append(
      session,
      { kind: 'schedule', id, ...event },
      { actor: HERO, traceId: traceOf(id, run) },
    );
  }

  private async sessionOf(id: SessionId): Promise<SessionInfo | undefined> {
    return (await this.parts.engine.read('sessions', { id }))[0];
  }
}

function traceOf(id: string, { dueAt }: Run): string {
  return `schedule:${id}:${dueAt}`;
}

function callerOf({ id, creator }: Schedule, run: Run): Caller {
  return { actor: { via: 'schedule', id: creator.id }, traceId: traceOf(id, run) };
}

function isBusy({ turnId, waitingInputs, state, isOffline = false }: SessionInfo): boolean {
  return (
    isOffline ||
    turnId !== undefined ||
    (waitingInputs > 0 && state !== 'error') ||
    state === 'paused' ||
    isStarting(state)
  );
}
