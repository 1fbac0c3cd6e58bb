import type { Duplex } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Reply, Stream } from '../../api/engine.js';
import type { Cause } from '../../domain/actor.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { MachineInfo } from '../../domain/machine.js';
import type { SessionId } from '../../domain/session.js';
import type { Forwarded } from '../../engine/commands/command.js';
import { SessionRecord } from '../../engine/sessions/record.js';
import type { Login } from '../link.js';
import type { Methods } from '../protocol.js';
import { LinkLost, MachineConnection } from './connection.js';
import { type Answered, Outbox, patienceFor } from './outbox.js';
import { openRemote } from './remote-stream.js';
import { type HubParts, Replica } from './replica.js';
import { newsSchema, outcomeSchema, sessionIdsSchema } from './schemas.js';
import { CommandTable, type FleetTables, type MachineRecord, type StoredCommand } from './tables.js';

const GREET_MS = 10_000;
const FOLLOW_WAIT_MS = 20_000;
/** Long enough for a batch on a slow line. */
const FOLLOW_MS = FOLLOW_WAIT_MS + 60_000;
const RETRY_MS = 1000;
/** A thread is not told of a restart. */
const AWAY_NOTICE_MS = 30_000;

/** One machine, as the hub uses it. */
export class Machine {
  private readonly stopping = new AbortController();
  private readonly connection: MachineConnection;
  private readonly commands: CommandTable;
  private readonly replica: Replica;
  private readonly outbox: Outbox;
  private running?: Promise<unknown>;
  /** The connection on which the machine has been told who may use it. */
  private greeted?: object;
  private wasOnline?: boolean;
  private awayTimer?: NodeJS.Timeout;

  constructor(
    private readonly parts: HubParts & { tables: FleetTables; log: Logger; onChange(): void },
    readonly record: MachineRecord,
    login: Login,
  ) {
    const { signal } = this.stopping;
    this.connection = new MachineConnection(record.name, login, parts.log, signal);
    this.commands = new CommandTable(parts.store.db, record.id);
    this.replica = new Replica(parts, record, this.commands);
    this.outbox = new Outbox(parts, this.commands, {
      name: record.name,
      signal,
      exchange: (command) => this.exchange(command),
      whileOnline: (work, longestMs) => this.connection.whileOnline(work, longestMs),
    });
  }

  start(): void {
    this.connection.on('change', () => this.notePresence());
    this.running = Promise.all([this.connection.run(), this.keepCopying()]);
    this.outbox.resume();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    clearTimeout(this.awayTimer);
    await this.running;
  }

  /** Call it in a transaction, once it has stopped. */
  abandon(cause: Cause): void {
    const removed = `\`${this.record.name}\` was removed from the hub`;
    this.outbox.refuseAll(new HeroError('unavailable', `${removed} before it confirmed this.`));
    for (const { id } of this.replica.sessions())
      this.replica.abandon(id, `${removed}, so this thread ends here. There, the session runs on.`, cause);
  }

  get isOnline(): boolean {
    return this.connection.presence === 'online';
  }

  get info(): MachineInfo {
    const { problem, facts = this.record.facts } = this.connection;
    const online = this.isOnline;
    // Its heartbeat lags behind a burst of starts.
    const starting = this.commands.waiting().filter(({ sessionId }) => !sessionId).length;
    const sessions = Math.max(
      facts?.sessions ?? 0,
      this.parts.store.sessions.countOn(this.record.id).live + starting,
    );
    return {
      name: this.record.name,
      online,
      ...facts,
      sessions,
      seenAt: online ? undefined : this.record.seenAt,
      problem,
    };
  }

  /** Resolves once the hub, after its start, has had the time to hear from it. */
  known(): Promise<void> {
    return this.connection.until(() => this.connection.presence !== 'unknown');
  }

  async forward(command: Forwarded): Promise<Reply> {
    const { verb, input, caller, session } = command;
    const { name } = this.record;
    const { store } = this.parts;
    const cursor = store.journal.lastSeq();
    if (
      (verb.readOnly || (!session && !this.commands.hasTrace(caller.traceId))) &&
      this.connection.presence === 'offline'
    )
      throw this.offline();

    const answered = verb.readOnly
      ? await this.askOnce({ verb: verb.name, input, caller, sessionId: session?.id }, patienceFor(verb))
      : await this.outbox.send(command);
    if (answered instanceof HeroError) throw answered;
    if (answered) {
      // `send` names the place in the journal from which its answer can be followed.
      const { data } = answered;
      return data instanceof Object && 'cursor' in data
        ? { ...answered, data: { ...data, cursor } }
        : answered;
    }
    if (!session)
      throw new HeroError(
        'pending',
        this.isOnline
          ? `\`${name}\` has not answered yet. The session starts when it does.`
          : `\`${name}\` has just gone offline. The session starts when it is back.`,
      );
    const late = verb.queuesText ? 'it asks before it runs' : 'it is dropped';
    const why = `\`${name}\` ${this.isOnline ? 'has not answered yet' : 'is offline'}.`;
    const text = `${this.connection.problem ?? why} This waits for it. If that takes over 10 minutes, ${late}.`;
    return { text, data: { session: session.id, waitsFor: name } };
  }

  open(stream: Stream): Promise<Duplex> {
    return openRemote((method, argument) => this.ask(method, argument), stream);
  }

  /** If it is not heard, the file goes with the session's folder. */
  async discard(sessionId: SessionId, snapshot: string): Promise<void> {
    await this.ask('discard', { sessionId, snapshot }).catch(() => {});
  }

  private offline(): HeroError {
    if (this.isOnline)
      return new HeroError('unavailable', `\`${this.record.name}\` did not answer. Try again.`);
    return new HeroError(
      'unavailable',
      this.connection.problem ??
        `\`${this.record.name}\` is offline. Try again when \`machines\` shows it online.`,
    );
  }

  private ready(): Promise<void> {
    return this.connection.until(
      () =>
        this.greeted !== undefined &&
        this.greeted === this.connection.current &&
        this.connection.presence === 'online',
    );
  }

  /** One call, which fails if the machine is offline. */
  private async ask<Name extends keyof Methods>(
    method: Name,
    argument: Parameters<Methods[Name]>[0],
  ): Promise<unknown> {
    return this.unlessOffline(() => this.ready().then(() => this.connection.call(method, argument)));
  }

  private askOnce(command: StoredCommand, longestMs: number): Promise<Answered> {
    // A page or a script may ask often, and leaves no trace in the journal.
    if (command.caller.origin) this.commands.add(command, false);
    return this.unlessOffline(() => this.exchange(command), longestMs);
  }

  private async unlessOffline<Result>(work: () => Promise<Result>, longestMs?: number): Promise<Result> {
    const { connection } = this;
    const outcome =
      connection.presence === 'offline'
        ? undefined
        : await connection
            .whileOnline(work(), longestMs)
            .catch((error: unknown) => (error instanceof LinkLost ? undefined : Promise.reject(error)));
    if (!outcome) throw this.offline();
    return outcome.result;
  }

  private async exchange({ verb, input, caller, sessionId }: StoredCommand): Promise<Answered> {
    const { connection, record } = this;
    await this.ready();
    const { current } = connection;
    const sentAt = caller.sentAt && caller.sentAt + connection.aheadMs;
    const given = await connection
      .call('run', { verb, input, caller: { ...caller, sentAt } })
      .catch((error: unknown) =>
        error instanceof HeroError ? { error: error.data, seq: 0 } : Promise.reject(error),
      );
    const { reply, error, seq = 0 } = outcomeSchema.safeParse(given).data ?? {};
    await connection.until(
      () => connection.current !== current || (this.parts.tables.positions.get(record.id)?.seq ?? 0) >= seq,
    );
    if (connection.current !== current) throw new LinkLost();

    if (reply) {
      const proposal = reply.proposal?.sessionId === sessionId ? reply.proposal : undefined;
      return { ...reply, proposal };
    }
    if (!error)
      return new HeroError(
        'internal',
        `The hub cannot read what \`${record.name}\` answered. Check whether this took effect.`,
      );
    // A front end takes `storage` for the hub's own disk, and would hold the thread until that has room.
    if (error.code === 'storage')
      return new HeroError('unavailable', `On \`${record.name}\`: ${error.message} Then send this again.`);
    return new HeroError(error.code, sessionId ? error.message : `On \`${record.name}\`: ${error.message}`);
  }

  private async keepCopying(): Promise<void> {
    const { connection, stopping } = this;
    let lastFailure: string | undefined;
    while (!stopping.signal.aborted) {
      try {
        await connection.until(() => connection.current !== undefined);
        await this.greet();
        for (let draftsAfter = 0; ; lastFailure = undefined) draftsAfter = await this.copyNext(draftsAfter);
      } catch (error) {
        if (error instanceof LinkLost || stopping.signal.aborted) continue;
        if (messageOf(error) !== lastFailure)
          this.parts.log.error(
            `Cannot copy the journal of ${this.record.name}: ${messageOf(error).slice(0, 500)}`,
          );
        lastFailure = messageOf(error);
        await delay(RETRY_MS, undefined, { signal: stopping.signal }).catch(() => {});
      }
    }
  }

  private async greet(): Promise<void> {
    const { connection, replica, record } = this;
    const { current } = connection;
    if (this.greeted === current) return;
    const { allowedUsers, adminUsers } = this.parts.settings();
    const sessions = await connection.metered(() => replica.sessions().map(({ id }) => id));
    const answer = await this.within(
      GREET_MS,
      connection.call('greet', { allowedUsers, adminUsers, owner: record.owner, sessions }),
    );
    const lost = new Set(sessionIdsSchema.parse(answer));
    const why = `\`${record.name}\` no longer has this session, as after a restore of its database.`;
    for (const id of sessions) if (lost.has(id)) await connection.metered(() => replica.abandon(id, why));
    this.greeted = current;
    connection.emit('change');
  }

  private async copyNext(draftsAfter: number): Promise<number> {
    const { connection, replica, record, parts } = this;
    if (this.greeted !== connection.current) throw new LinkLost();
    const position = parts.tables.positions.get(record.id);
    const answer = await this.within(
      FOLLOW_MS,
      connection.call('follow', { position, draftsAfter, waitMs: FOLLOW_WAIT_MS }),
    );
    return connection.metered(() => {
      const news = newsSchema.parse(answer);
      if (news.entries.length > 0 || news.position.hash !== position?.hash)
        parts.store.transaction(() => {
          replica.apply(news, connection.aheadMs);
          parts.tables.positions.set(record.id, news.position);
        });
      replica.showDrafts(news);
      connection.emit('change');
      return news.draftsAfter;
    });
  }

  /** A call that is not answered in time may have been lost, and others with it. */
  private within(ms: number, call: Promise<unknown>): Promise<unknown> {
    const timer = setTimeout(
      () => (this.connection.presence === 'online' ? this.connection.reset() : timer.refresh()),
      ms,
    );
    return call.finally(() => clearTimeout(timer));
  }

  private notePresence(): void {
    const { presence, facts } = this.connection;
    const online = presence === 'online';
    if (presence === 'unknown' || online === this.wasOnline || this.stopping.signal.aborted) return;
    const { record, parts } = this;
    if (online || this.wasOnline) {
      Object.assign(record, { facts, seenAt: Date.now() });
      parts.log.info(`${record.name} is ${presence}`);
    }
    this.wasOnline = online;
    clearTimeout(this.awayTimer);
    if (!online) this.awayTimer = setTimeout(() => this.store(() => this.tellThreads(false)), AWAY_NOTICE_MS);
    this.store(() => {
      parts.tables.machines.set(record.id, record);
      if (online) this.tellThreads(true);
    });
    parts.onChange();
  }

  /** Only where someone is watching a turn, which would else seem to hang. */
  private tellThreads(online: boolean): void {
    const { name } = this.record;
    for (const { id, turnId } of this.replica.sessions()) {
      const record = new SessionRecord(this.parts.store, id);
      const { awayNotice } = record.bookkeeping;
      if (online ? !awayNotice : awayNotice || !turnId) continue;
      const key = awayNotice ?? `away-${Date.now()}`;
      const text = online
        ? `\`${name}\` was offline, and is back.`
        : `\`${name}\` is offline. If it is awake, the session goes on there, and this thread catches up later.`;
      record.notify('info', text, { key });
      record.updateBookkeeping({ awayNotice: online ? undefined : key });
    }
  }

  private store(work: () => void): void {
    try {
      this.parts.store.transaction(work);
    } catch (err) {
      this.parts.log.warn({ err }, `Could not note whether ${this.record.name} is online`);
    }
  }
}
