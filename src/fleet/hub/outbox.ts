import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { noticesOf, type Reply } from '../../api/engine.js';
import { HERO } from '../../domain/actor.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import type { Forwarded } from '../../engine/commands/command.js';
import { LinkLost } from './connection.js';
import type { HubParts } from './replica.js';
import type { CommandTable, StoredCommand } from './tables.js';

/** What may wait for one machine. */
const MOST_COMMANDS = 1000;
const MOST_BYTES = 200_000_000;
const RETRY_MS = 1000;
/** Less than the control socket gives a command. */
const PATIENCE_MS = 50_000;

/** How long a caller waits for a machine that is online. Others may wait behind it, as all schedules do. */
export const patienceFor = ({ longestSeconds = 0 }: Forwarded['verb']): number =>
  PATIENCE_MS + longestSeconds * 1000;

export type Answered = Reply | HeroError;

interface Receiver {
  name: string;
  signal: AbortSignal;
  /** Resolves once the machine has answered, and the hub has copied what the command changed. Rejects if that is not known. */
  exchange(command: StoredCommand): Promise<Answered>;
  /** Settles as `work` does, or with nothing once the machine is offline or `longestMs` have passed. */
  whileOnline<Result>(work: Promise<Result>, longestMs: number): Promise<{ result: Result } | undefined>;
}

/** Keeps each command for a machine until the machine has answered it. Those of one session go in order. */
export class Outbox {
  private readonly underWay = new Map<number, { answered: Promise<Answered>; callers: number }>();
  /** By session, the command that its next one waits for. */
  private readonly last = new Map<SessionId, Promise<unknown>>();

  constructor(
    private readonly parts: HubParts & { log: Logger },
    private readonly table: CommandTable,
    private readonly machine: Receiver,
  ) {}

  /** Takes up what an earlier daemon left. */
  resume(): void {
    for (const { id } of this.table.waiting()) this.begin(id);
  }

  /** Nothing if the machine is offline, or slow to answer. The command then waits, and its answer goes to the thread. */
  async send({ verb, input, caller, session, placement }: Forwarded): Promise<Answered | undefined> {
    const waiting = this.table.waiting();
    if (waiting.length >= MOST_COMMANDS || waiting.reduce((sum, { bytes }) => sum + bytes, 0) >= MOST_BYTES)
      throw new HeroError(
        'limit_reached',
        `Too much waits for \`${this.machine.name}\`, so this was not taken. Send it again once that is online.`,
      );
    const id = this.table.add(
      {
        verb: verb.name,
        input,
        caller: { ...caller, sentAt: caller.sentAt ?? Date.now() },
        sessionId: session?.id,
        placement,
        isSlow: verb.longestSeconds !== undefined,
      },
      true,
    );
    // After a power cut, the same `start` must not go to another machine.
    if (!session) await this.parts.store.disk.sync();

    const command = this.underWay.get(id) ?? this.begin(id);
    command.callers++;
    return (
      await this.machine.whileOnline(command.answered, patienceFor(verb)).finally(() => command.callers--)
    )?.result;
  }

  /** For a machine that is gone for good. Call it once nothing more is sent. */
  refuseAll(error: HeroError): void {
    for (const { id } of this.table.waiting()) this.settle(id, error, true);
  }

  private begin(id: number): { answered: Promise<Answered>; callers: number } {
    const { sessionId, isSlow } = this.table.get(id) ?? {};
    const before = sessionId && this.last.get(sessionId);
    const command = { answered: Promise.resolve(before).then(() => this.deliver(id)), callers: 0 };
    this.underWay.set(id, command);
    if (sessionId && !isSlow) {
      this.last.set(sessionId, command.answered);
      void command.answered.then(
        () => this.last.get(sessionId) === command.answered && this.last.delete(sessionId),
      );
    }
    return command;
  }

  /** Never rejects. */
  private async deliver(id: number): Promise<Answered> {
    const { machine } = this;
    while (!machine.signal.aborted) {
      try {
        const command = this.table.get(id);
        if (!command) break;
        const answered = await machine.exchange(command);
        this.settle(id, answered, this.underWay.get(id)?.callers === 0);
        return answered;
      } catch (error) {
        this.parts.log.debug(`A command for ${machine.name} waits: ${messageOf(error)}`);
        if (!(error instanceof LinkLost || machine.signal.aborted)) await delay(RETRY_MS);
      }
    }
    this.underWay.delete(id);
    return new HeroError(
      'unavailable',
      `The hub has let go of \`${machine.name}\`. Check whether this took effect.`,
    );
  }

  private settle(id: number, answered: Answered, isLate: boolean): void {
    const command = isLate && this.table.get(id);
    this.parts.store.transaction(() => {
      this.table.settle(id);
      if (command) this.tell(command, answered);
    });
    this.underWay.delete(id);
  }

  /** Says what the caller would have been told. */
  private tell({ verb, caller, sessionId }: StoredCommand, answered: Answered): void {
    const { store, threads, log } = this.parts;
    const cause = { actor: HERO, traceId: caller.traceId };
    if (answered instanceof HeroError) {
      const { code, message: why } = answered;
      store.journal.append(sessionId, { kind: 'command.refused', verb, code, why }, caller);
      if (sessionId) store.journal.append(sessionId, { kind: 'notice', level: 'warning', text: why }, cause);
      else
        threads
          .tell(caller.actor.id, `⚠️ No session was started on \`${this.machine.name}\`. ${why}`)
          .catch((err) => log.warn({ err }, 'Could not tell of a refusal'));
    } else if (sessionId && caller.sessionId) {
      for (const notice of noticesOf(answered)) store.journal.append(sessionId, notice, cause);
    }
  }
}
