import { randomInt } from 'node:crypto';
import type { Cause } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { Answer } from '../../domain/request.js';
import type { Session, SessionFacts, SessionId } from '../../domain/session.js';
import { descendantsOf, isLive } from '../../domain/session.js';
import type { Pane } from '../../host/tmux/panes.js';
import { MAIN_ROLE } from '../../host/tmux/panes.js';
import type { Store } from '../store.js';
import type { Changes } from './changes.js';
import type { NewInput } from './inputs.js';
import { askToRepeat, confirmInput, refuseQueued, storeInput } from './inputs.js';
import type { Host } from './program.js';
import { withCheckout } from './program.js';
import { SessionRecord } from './record.js';
import { closeRequest, storeAnswer } from './requests.js';
import { beginEnd, pause, revive, stopMirroring, unpause } from './transitions.js';
import { SessionWorker } from './worker.js';

export type NewSession = Omit<Session, 'id' | 'state' | 'createdAt' | 'activeAt'> & { id?: SessionId };

/** What can be done to sessions. Callers have been authorised. Each change is stored before its effects begin. */
export class SessionManager {
  private readonly workers = new Map<SessionId, SessionWorker>();

  constructor(
    private readonly store: Store,
    private readonly host: Host,
  ) {}

  create(wanted: NewSession, cause: Cause, firstInput?: NewInput): Session {
    this.assertThreadFree(wanted);
    if (!wanted.mirror) this.assertRoom(wanted.owner);
    const now = Date.now();
    const fresh: Session = {
      state: wanted.mirror ? 'closed' : 'creating',
      ...wanted,
      id: wanted.id ?? this.freshId(),
      createdAt: now,
      activeAt: now,
    };
    const session = withCheckout(fresh, this.store, this.host.settings().paths);
    const record = new SessionRecord(this.store, session.id);
    this.store.transaction(() => {
      this.store.sessions.insert(session, cause.trail);
      record.append({ kind: 'session.created', session }, cause);
      if (firstInput) storeInput(record, firstInput);
    });
    void this.worker(session.id).wake();
    return session;
  }

  /** Queues input, reviving a stopped session. Returns the input's id. A known trail queues nothing. */
  send(id: SessionId, input: NewInput): number {
    const known = input.cause.trail && this.store.inputs.idOfTrail(input.cause.trail);
    if (known) return known;
    let inputId = 0;
    void this.worker(id).apply((record) => {
      this.reviveIfDown(record, input.cause);
      inputId = storeInput(record, input);
    });
    return inputId;
  }

  answer(id: SessionId, requestId: string, answer: Answer, cause: Cause): void {
    void this.worker(id).apply((record) => {
      const answered = storeAnswer(record, requestId, answer, cause);
      const allowed = answer.type === 'allow';
      if (answered.inputId !== undefined) confirmInput(record, answered, allowed);
      if (!answered.input) return;
      closeRequest(record, requestId, 'answered');
      if (!allowed) return;
      this.reviveIfDown(record, cause);
      storeInput(record, { ...answered.input, caution: undefined });
    });
  }

  /** For an input that may have run before: a card asks, and only `Allow` queues it. A known trail asks nothing. */
  askToRepeat(id: SessionId, input: NewInput): void {
    const { record } = this.worker(id);
    const { trail } = input.cause;
    assertNotEnded(record.session);
    if (trail && this.store.journal.read({ trail, kinds: ['input.queued', 'request.opened'] }).length > 0)
      return;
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

  /** False if nothing was running. */
  interrupt(id: SessionId): Promise<boolean> {
    return this.worker(id).interrupt();
  }

  press(id: SessionId, keys: string[], cause: Cause): Promise<void> {
    return this.worker(id).press(keys, cause);
  }

  change(id: SessionId, facts: SessionFacts, cause: Cause): void {
    this.worker(id).record.change(facts, cause);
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

  /** The pane that a person sees, while there is one. */
  paneOf(id: SessionId): Promise<Pane | undefined> {
    return this.worker(id).program.panes.find(MAIN_ROLE);
  }

  /** Not redacted. */
  async screen(id: SessionId, options?: Parameters<Pane['screen']>[0]): Promise<string> {
    return (await this.worker(id).program.mainPane()).screen(options);
  }

  changesOf(id: SessionId): Changes {
    return this.worker(id).program.changes;
  }

  /** For the supervisor, which looks after the processes themselves. */
  worker(id: SessionId): SessionWorker {
    const worker = this.workers.get(id) ?? new SessionWorker(new SessionRecord(this.store, id), this.host);
    this.workers.set(id, worker);
    return worker;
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
    if (record.session.mirror) stopMirroring(record, this.host.settings().repos);
    revive(record, cause);
  }

  private assertThreadFree({ channel, threadTs }: NewSession): void {
    const holder = channel && threadTs ? this.store.sessions.byThread(channel, threadTs) : undefined;
    if (!holder || holder.endedAt) return;
    const text = `This thread belongs to session \`${holder.id}\`. Start another in a new message, or \`!end\` that one.`;
    throw new HeroError('wrong_state', text);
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
  freshId(): SessionId {
    const letters = 'bcdfghjkmnpqrstvwxz';
    const pick = (from: string): string => from.charAt(randomInt(from.length));
    const id = pick(letters) + Array.from({ length: 5 }, () => pick(`${letters}23456789`)).join('');
    return this.store.sessions.get(id) ? this.freshId() : id;
  }
}

function assertNotEnded({ endedAt }: Session): void {
  if (endedAt)
    throw new HeroError('wrong_state', 'This session has ended. Start a new one with `/hero start`.');
}
