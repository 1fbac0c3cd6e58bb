import { existsSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { type Cause, HERO } from '../../domain/actor.js';
import { msUntil, SerialJob, withDeadline } from '../../domain/async.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { isStarting, takesInput } from '../../domain/session.js';
import type { AgentCommand } from '../../runtimes/kit/runtime.js';
import { isDiskFull } from '../../store/disk.js';
import { offerInputs } from './inputs.js';
import { type Host, Program } from './program.js';
import type { SessionRecord } from './record.js';
import { closeRequest, noteKeysPressed, type RequestOwner, runtimeRequests } from './requests.js';
import { BACKOFF_MS, beginRecovery, degrade, fail, finishClosing, requestStop } from './transitions.js';

/** How long an input on its way, or a last read, may hold up a pause or a stop. */
const SETTLE_MS = 3000;
const LAUNCH_MS = 20_000;
/** One failed adoption may be a slow machine. This many, over as many heartbeats, are a broken program. */
const ADOPTION_ATTEMPTS = 5;

/**
 * Brings one session's processes in line with its stored state, and feeds it answers and input. It keeps
 * nothing that matters in memory, so a new worker goes on where a killed one left off.
 */
export class SessionWorker {
  readonly program: Program;
  private readonly log: Logger;
  private readonly lifecycle: SerialJob;
  private readonly answers: SerialJob;
  private readonly features: SerialJob;
  private readonly inputs: SerialJob;
  private readonly hosts: SerialJob;
  /** When adoption failed, at most once a heartbeat. */
  private failedAdoptions: number[] = [];
  private retryTimer?: NodeJS.Timeout;
  /** A stop that a full disk kept from being stored. The processes have been ended. */
  private unstoredStop?: { reason: string; cause?: Cause };
  private readonly stopFile: string;
  private hasSuspended = false;
  private released = false;

  constructor(
    readonly record: SessionRecord,
    private readonly host: Host,
    private readonly requestOwners: ReadonlyMap<string, RequestOwner>,
  ) {
    this.log = host.log.child({ session: record.id });
    this.program = new Program(record, host, () => void this.wake());
    this.stopFile = join(this.program.dir, 'stopped');
    if (existsSync(this.stopFile)) this.unstoredStop = { reason: 'Stopped.' };
    this.lifecycle = this.job('bring its processes in line', () => this.converge());
    this.answers = this.job('pass on an answer', () => this.passAnswers());
    this.features = this.job('act on an answer', () => this.actOnAnswers());
    this.inputs = this.job('deliver input', () => offerInputs(record, this.program));
    this.hosts = this.job('update the hosts that it may reach', () => this.program.hosts.sync());
  }

  /** Stores `change` as one transaction, and resolves when the processes have followed. */
  apply(change: (record: SessionRecord) => void): Promise<void> {
    this.storeStop();
    this.record.store.transaction(() => change(this.record));
    return this.wake();
  }

  /** On a full disk the processes are ended first, and the stop is stored once there is room. */
  async stop(reason: string, cause: Cause): Promise<void> {
    try {
      await this.apply((record) => requestStop(record, reason, cause));
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      this.unstoredStop = { reason, cause };
      // An empty file needs no room, and tells a daemon that starts later.
      await writeFile(this.stopFile, '').catch(() => {});
      await this.program.release();
      await this.program.panes.close();
    }
  }

  /** Call it after any change to the session's state, inputs or requests. Never rejects. */
  wake(): Promise<void> {
    this.feed();
    return this.lifecycle.request();
  }

  /** False if nothing was running. */
  async interrupt(): Promise<boolean> {
    // The input on its way may be the very one that is meant, and just after a restart there is no driver yet.
    if (!this.program.driver) await settle(this.lifecycle.request());
    if (!this.record.session.turnId) await settle(this.inputs.idle());
    const hasPlan = runtimeRequests(this.record).some(({ request }) => request.type === 'plan');
    // On a full disk a turn may have begun that could not be stored.
    const mayBeRunning = this.record.session.turnId || hasPlan || this.record.store.disk.isFull;
    if (!mayBeRunning || !this.program.driver) return false;
    await this.program.driver.interrupt();
    return true;
  }

  /** The user's own commands and skills. Nothing while no program runs that could say. */
  async commands(): Promise<AgentCommand[] | undefined> {
    if (!this.program.driver) await withDeadline(this.lifecycle.request(), LAUNCH_MS);
    return this.program.driver?.commands?.();
  }

  async press(keys: string[], cause: Cause): Promise<void> {
    const pane = await this.program.mainPane();
    if (!this.record.store.disk.isFull) noteKeysPressed(this.record, cause);
    await pane.press(keys);
    this.program.driver?.keysPressed?.();
  }

  async captureRestarted(): Promise<void> {
    if (!this.program.driver) await settle(this.lifecycle.request());
    await this.program.driver?.captureRestarted?.();
  }

  /** Reads what the program has left, without waiting long on one that hangs. */
  async catchUp(): Promise<void> {
    const reading = this.program.driver?.catchUp().catch((error: unknown) => {
      this.log.warn({ err: error }, 'Could not read its output');
    });
    await settle(reading);
  }

  /** Finishes what is under way, and lets go of the program, which runs on. */
  async release(): Promise<void> {
    this.released = true;
    clearTimeout(this.retryTimer);
    await settle(
      Promise.all(
        [this.lifecycle, this.answers, this.features, this.inputs, this.hosts].map((job) => job.idle()),
      ),
    );
    await this.program.release();
  }

  private feed(): void {
    void this.answers.request();
    void this.features.request();
    void this.inputs.request();
    void this.hosts.request();
  }

  private storeStop(): void {
    const { unstoredStop, record } = this;
    if (!unstoredStop) return;
    record.store.transaction(() => requestStop(record, unstoredStop.reason, unstoredStop.cause));
    rmSync(this.stopFile, { force: true });
    this.unstoredStop = undefined;
  }

  private async converge(): Promise<void> {
    this.storeStop();
    const { state } = this.record.session;
    const { launchedAt, suspended, retryAt = 0 } = this.record.bookkeeping;
    if (state === 'paused') return this.suspend();
    this.hasSuspended = false;
    if (suspended) {
      await this.program.panes.resume();
      this.record.updateBookkeeping({ suspended: undefined });
      return void this.wake();
    }

    if (isStarting(state) && !launchedAt) return this.launch();
    if (this.program.hosts.restartIfOutdated()) return void this.wake();
    if (isStarting(state) || takesInput(state)) return this.adopt();
    if (state === 'closing') return this.close();
    if (launchedAt) {
      await this.program.end();
      return void this.wake();
    }
    if (state === 'degraded') this.recoverAt(retryAt);
  }

  private async launch(): Promise<void> {
    try {
      if (!(await this.program.prepare())) return;
      await this.program.end();
      await this.program.launch();
    } catch (error) {
      this.log.warn({ err: error }, 'Could not start');
      await this.program.end().catch(() => undefined);
      this.giveUpOnAttempt(error);
    }
    void this.wake();
  }

  private async adopt(): Promise<void> {
    if (this.program.driver) return;
    try {
      await this.program.adopt();
      this.failedAdoptions = [];
      this.feed();
    } catch (error) {
      const isRefusal = error instanceof HeroError && error.code === 'not_allowed';
      if (!isRefusal && this.countFailedAdoption() < ADOPTION_ATTEMPTS) throw error;
      this.failedAdoptions = [];
      this.giveUpOnAttempt(isRefusal ? error : new Error(messageOf(error)));
      void this.wake();
    }
  }

  /** Each reply brings on an attempt too, and a burst of them must not use up the count. */
  private countFailedAdoption(): number {
    const now = performance.now();
    const halfBeatMs = this.host.settings().heartbeatSeconds * 500;
    if (this.failedAdoptions.every((at) => now - at >= halfBeatMs)) this.failedAdoptions.push(now);
    return this.failedAdoptions.length;
  }

  private giveUpOnAttempt(error: unknown): void {
    const { record } = this;
    record.store.transaction(() => {
      const { state, runtime } = record.session;
      if (!isStarting(state) && !takesInput(state)) return;
      if (error instanceof HeroError) fail(record, error.message);
      else degrade(record, `Hero could not reach \`${runtime}\` (${messageOf(error)}).`);
    });
  }

  private async suspend(): Promise<void> {
    if (this.hasSuspended) return;
    await settle(this.inputs.idle());
    // Noted first, so that a daemon killed in between still wakes the processes later.
    this.record.updateBookkeeping({ suspended: true });
    await this.program.panes.suspend();
    this.hasSuspended = true;
  }

  private async close(): Promise<void> {
    await settle(this.inputs.idle());
    await this.catchUp();
    await this.program.end();
    const { record } = this;
    if (record.session.turnId) {
      await this.program.flushOutput().catch((err) => this.log.warn({ err }, 'Could not read its output'));
    }
    void this.apply(finishClosing);
  }

  private recoverAt(time: number): void {
    clearTimeout(this.retryTimer);
    const wait = msUntil(time, Math.max(...BACKOFF_MS));
    if (wait === 0) void this.apply(beginRecovery);
    else this.retryTimer = setTimeout(() => void this.wake(), wait);
  }

  private async passAnswers(): Promise<void> {
    const { record } = this;
    for (const { id, answer } of runtimeRequests(record)) {
      const { driver } = this.program;
      if (!answer || !driver?.answer || record.session.state === 'paused') continue;
      // An answer that took effect must be on record, even after a power cut.
      await record.store.disk.sync();
      const outcome = await driver.answer(id, answer);
      closeRequest(record, id, outcome === 'applied' ? 'answered' : 'terminal');
      void this.inputs.request();
    }
  }

  private async actOnAnswers(): Promise<void> {
    const { record } = this;
    for (const { id, owner, answer } of record.store.requests.pending(record.id)) {
      const act = this.requestOwners.get(owner);
      if (!answer || !act) continue;
      await record.store.disk.sync();
      const request = record.store.requests.get(record.id, id);
      if (request?.status !== 'answered') continue;
      try {
        await act(record, request);
      } catch (error) {
        if (!(error instanceof HeroError)) throw error;
        record.notify('error', error.message, { cause: { actor: HERO, traceId: request.traceId } });
      }
      closeRequest(record, id, 'answered');
      // The answer may have opened a host. This wakes the input queue too, which it may have cleared.
      this.program.hosts.refresh();
    }
  }

  /** A job that fails is tried again at the next heartbeat. */
  private job(purpose: string, work: () => Promise<void>): SerialJob {
    return new SerialJob(
      async () => (this.released ? undefined : work()),
      (error) => this.log[this.released ? 'debug' : 'warn']({ err: error }, `Could not ${purpose}`),
    );
  }
}

function settle(work: Promise<unknown> | undefined): Promise<void> {
  return withDeadline(work, SETTLE_MS);
}
