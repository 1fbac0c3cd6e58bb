import { randomInt } from 'node:crypto';
import type { Cause } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { Answer } from '../../domain/request.js';
import {
  assertNotEnded,
  descendantsOf,
  isLive,
  type Session,
  type SessionFacts,
  type SessionId,
  type SessionSpec,
  type SessionStatus,
  sessionData,
} from '../../domain/session.js';
import { refusalToHub } from '../../policy/roles.js';
import type { NewInput, Store } from '../store.js';
import { applyHostAnswer, HOST_CARD } from './host-cards.js';
import { askToRepeat, confirmInput, inputToRepeat, refuseQueued, storeInput } from './inputs.js';
import { type Host, withWorkspace } from './program.js';
import { CHECKOUT_CARD, finishCheckout } from './protected-files.js';
import { SessionRecord } from './record.js';
import { type RequestOwner, storeAnswer } from './requests.js';
import { beginEnd, pause, revive, stopMirroring, unpause } from './transitions.js';
import { SessionWorker } from './worker.js';

/** With `mirrored`, it only shows a conversation that the user holds outside Hero. */
export type NewSession = Omit<SessionSpec, 'id' | 'createdAt'> &
  SessionFacts & { id?: SessionId; mirrored?: true };

/** What can be done to sessions. Callers have been authorised. Each change is stored before its effects begin. */
export class SessionManager {
  private readonly workers = new Map<SessionId, SessionWorker>();

  private readonly requestOwners = new Map<string, RequestOwner>();

  constructor(
    private readonly store: Store,
    private readonly host: Host,
  ) {
    this.addRequestOwner('confirmation', confirmInput);
    this.addRequestOwner(HOST_CARD, (record, request) => applyHostAnswer(record, request, host.settings()));
    this.addRequestOwner(CHECKOUT_CARD, (record, request) =>
      finishCheckout(record, this.worker(record.id).program.changes, request),
    );
    this.addRequestOwner('repeat', (record, request) => {
      const input = request.answer?.type === 'allow' && inputToRepeat(request);
      if (input) this.send(record.id, { ...input, caution: undefined });
    });
  }

  /** Lets a feature ask with `openRequest`, under this name. */
  addRequestOwner(name: string, owner: RequestOwner): void {
    this.requestOwners.set(name, owner);
  }

  create({ mirrored, ...wanted }: NewSession, cause: Cause, firstInput?: NewInput): Session {
    const refusal = refusalToHub(this.host.settings(), wanted);
    if (refusal) throw new HeroError('not_allowed', refusal);
    if (!mirrored) this.assertRoom(wanted.owner);
    const now = Date.now();
    const status: SessionStatus = mirrored
      ? { phase: 'mirrored', state: 'closed', mirror: 'following' }
      : { phase: 'active', state: 'creating' };
    const fresh = { ...wanted, ...status, id: wanted.id ?? this.freshId(), createdAt: now, activeAt: now };
    const session = withWorkspace(fresh, this.store, this.host.settings().paths);
    const record = new SessionRecord(this.store, session.id);
    this.store.transaction(() => {
      this.store.sessions.insert(session, cause.traceId);
      record.append({ kind: 'session.created', session: sessionData(session) }, cause);
      if (firstInput) storeInput(record, firstInput);
    });
    void this.worker(session.id).wake();
    return session;
  }

  /** Queues input, reviving a stopped session. Returns the input's id. A known trace id queues nothing. */
  send(id: SessionId, input: NewInput): number {
    const known = input.cause.traceId && this.store.inputs.idByTraceId(input.cause.traceId);
    if (known) return known;
    let inputId = 0;
    void this.worker(id).apply((record) => {
      this.reviveIfDown(record, input.cause);
      inputId = storeInput(record, input);
    });
    return inputId;
  }

  answer(id: SessionId, requestId: string, answer: Answer, cause: Cause): void {
    void this.worker(id).apply((record) => storeAnswer(record, requestId, answer, cause));
  }

  /** For an input that may have run before: a card asks, and only `Allow` queues it. A known trace id asks nothing. */
  askToRepeat(id: SessionId, input: NewInput): void {
    const { record } = this.worker(id);
    const { traceId } = input.cause;
    assertNotEnded(record.session);
    if (traceId && this.store.journal.traceHas(traceId, 'input.queued', 'request.opened')) return;
    askToRepeat(record, input);
  }

  pause(id: SessionId, cause: Cause): Promise<void> {
    return this.worker(id).apply((record) => pause(record, cause));
  }

  /** Continues a paused session, or revives one that is stopped or has failed. */
  resume(id: SessionId, cause: Cause): Promise<void> {
    return this.worker(id).apply((record) => {
      if (record.session.state === 'paused') unpause(record, cause);
      else this.reviveIfDown(record, cause);
    });
  }

  /** `reason` is a sentence for the thread. */
  stop(id: SessionId, cause: Cause, reason = 'Stopped.'): Promise<void> {
    return this.worker(id).stop(reason, cause);
  }

  /** Ends the sessions that it started through the bridge too. */
  async end(id: SessionId, cause: Cause): Promise<void> {
    const descendants = descendantsOf(id, this.store.sessions.current()).filter(({ endedAt }) => !endedAt);
    const workers = [id, ...descendants.map((each) => each.id)].map((each) => this.worker(each));
    this.store.transaction(() => {
      for (const { record } of workers) beginEnd(record, cause);
    });
    await Promise.all(workers.map((worker) => worker.wake()));
  }

  /** What a former guest has queued is refused. */
  setGuests(id: SessionId, guests: string[], cause: Cause): void {
    void this.worker(id).apply((record) => {
      const gone = record.session.guests?.filter((user) => !guests.includes(user)) ?? [];
      record.change({ guests }, cause);
      refuseQueued(record, 'Its sender is no longer a guest.', (input) =>
        gone.includes(input.cause.actor.id),
      );
    });
  }

  /** What acts on one session's record, program and panes. */
  worker(id: SessionId): SessionWorker {
    const worker =
      this.workers.get(id) ??
      new SessionWorker(new SessionRecord(this.store, id), this.host, this.requestOwners);
    this.workers.set(id, worker);
    return worker;
  }

  /** Has running sandboxes follow an edit of the settings. */
  settingsChanged(): void {
    for (const { program, record } of this.workers.values())
      if (record.bookkeeping.asksForHosts) program.hosts.refresh();
  }

  /** Drops the worker of a session that will not run again. */
  async forget(id: SessionId): Promise<void> {
    await this.workers.get(id)?.release();
    this.workers.delete(id);
  }

  /** Lets go of every session's program. They all run on. */
  async release(): Promise<void> {
    await Promise.allSettled([...this.workers.values()].map((worker) => worker.release()));
  }

  private reviveIfDown(record: SessionRecord, cause: Cause): void {
    assertNotEnded(record.session);
    if (isLive(record.session.state)) return;
    this.assertRoom(record.session.owner);
    if (record.session.phase === 'mirrored') stopMirroring(record, this.host.settings().repos);
    revive(record, cause);
  }

  private assertRoom(owner: string): void {
    const { maxSessions, maxSessionsPerUser } = this.host.settings();
    const live = this.store.sessions.current().filter(({ state }) => isLive(state));
    if (live.length >= maxSessions) {
      const text = `Hero is at its limit of ${maxSessions} live sessions. Stop one, or raise \`HERO_MAX_SESSIONS\`.`;
      throw new HeroError('limit_reached', text);
    }
    if (live.filter((session) => session.owner === owner).length >= maxSessionsPerUser) {
      const text = `One user may have ${maxSessionsPerUser} live sessions. Stop one, or raise \`HERO_MAX_SESSIONS_PER_USER\`.`;
      throw new HeroError('limit_reached', text);
    }
  }

  /** Short enough to type on a phone. No vowels, so it spells no word; a letter first, so it is no number. */
  freshId(isTaken: (id: string) => boolean = () => false): SessionId {
    const letters = 'bcdfghjkmnpqrstvwxz';
    const pick = (from: string): string => from.charAt(randomInt(from.length));
    const id = pick(letters) + Array.from({ length: 5 }, () => pick(`${letters}23456789`)).join('');
    return this.store.sessions.get(id) || isTaken(id) ? this.freshId(isTaken) : id;
  }
}
