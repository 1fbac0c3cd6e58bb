import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { z } from 'zod';
import { HeroError, messageOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import type { MachineFacts } from '../../domain/machine.js';
import { Link, type Login } from '../link.js';
import { type Call, HEARTBEAT_MS, type Methods, mismatchOf, OWN_VERSION } from '../protocol.js';
import { heartbeatSchema, resultSchema, versionedSchema } from './schemas.js';

const SILENCE_MS = 3.5 * HEARTBEAT_MS;
const RETRY_MS = 250;
/** One machine gets this share of the hub's time, and this much of it at a stretch. */
const SHARE = 0.25;
const BURST_MS = 100;
/** What the NATS client spends on a piece before Hero sees it. */
const PIECE_MS = 0.1;

/** The call may or may not have reached the machine. */
export class LinkLost extends Error {}

/** The hub's end of the link to one machine. It emits `change` when anything below that is public has changed. */
export class MachineConnection extends EventEmitter {
  /** `unknown` lasts for a moment after the hub's start. */
  presence: 'unknown' | 'online' | 'offline' = 'unknown';
  /** The machine's present connection. It is new after anything that may have lost a message. */
  current?: object;
  facts?: MachineFacts;
  problem?: string;
  /** How far its clock is ahead of the hub's. */
  aheadMs = 0;

  private link?: Link;
  private theirLink?: string;
  private readonly calls = new Map<string, (error: Error | undefined, result?: unknown) => void>();
  private readonly silence = setTimeout(() => this.setPresence('offline'), SILENCE_MS).unref();
  private credit = { ms: BURST_MS, at: performance.now() };

  constructor(
    readonly name: string,
    private readonly login: Login,
    private readonly log: Logger,
    readonly signal: AbortSignal,
  ) {
    super();
    this.setMaxListeners(0);
    signal.addEventListener('abort', () => void this.link?.close());
  }

  /** Stays connected to NATS until the signal aborts. */
  async run(): Promise<void> {
    while (!this.signal.aborted) {
      await this.listen().catch((error: unknown) =>
        this.log.debug(`The link to ${this.name} broke: ${messageOf(error)}`),
      );
      await this.link?.close();
      this.forgetLink();
      await delay(RETRY_MS, undefined, { signal: this.signal }).catch(() => {});
    }
    clearTimeout(this.silence);
    this.setPresence('offline');
  }

  /** Rejects with `LinkLost`, or with the machine's own `HeroError`. The result is unchecked. */
  call<Name extends keyof Methods>(method: Name, argument: Parameters<Methods[Name]>[0]): Promise<unknown> {
    const { link, theirLink } = this;
    if (!link || !theirLink) return Promise.reject(new LinkLost());
    const call: Call = { ...OWN_VERSION, link: theirLink, id: randomUUID(), method, argument };
    return new Promise((resolve, reject) => {
      this.calls.set(call.id, (error, result) => (error ? reject(error) : resolve(result)));
      // A closed link fails at once, so a caller that tried it again would never yield to the event loop.
      link.send(call).catch(() => link === this.link && this.forgetLink());
    });
  }

  /** For what has gone wrong without a sign from NATS. All calls under way are lost. */
  reset(): void {
    void this.link?.close();
  }

  /** Resolves once `holds`, or rejects when `signal` aborts. */
  async until(holds: () => boolean, signal = this.signal): Promise<void> {
    while (!holds()) await once(this, 'change', { signal });
  }

  /** Settles as `work` does, or with nothing once the machine is offline or `longestMs` have passed. */
  async whileOnline<Result>(
    work: Promise<Result>,
    longestMs?: number,
  ): Promise<{ result: Result } | undefined> {
    let onChange = (): void => {};
    let timer: NodeJS.Timeout | undefined;
    const offline = new Promise<undefined>((resolve) => {
      onChange = () => this.presence === 'offline' && resolve(undefined);
      if (longestMs) timer = setTimeout(resolve, longestMs, undefined);
    });
    this.on('change', onChange);
    onChange();
    return Promise.race([work.then((result) => ({ result })), offline]).finally(() => {
      clearTimeout(timer);
      this.off('change', onChange);
    });
  }

  /** Does work that the machine has caused, and then waits for as long as it has had more than its share. */
  async metered<Result>(work: () => Result, extraMs = 0): Promise<Result> {
    const start = performance.now();
    try {
      return work();
    } finally {
      const now = performance.now();
      const ms =
        Math.min(BURST_MS, this.credit.ms + (start - this.credit.at) * SHARE) - (now - start) - extraMs;
      this.credit = { ms, at: now };
      if (ms < 0) await delay(-ms / SHARE);
    }
  }

  private async listen(): Promise<void> {
    this.link = await Link.open(this.login, 'hub');
    if (this.signal.aborted) return;
    for await (const text of this.link.receive()) {
      if (this.current) this.silence.refresh();
      const known = this.theirLink;
      await this.metered(() => text && this.take(parseJson(z.unknown(), text)), PIECE_MS);
      if (this.theirLink && this.theirLink !== known) await this.welcome(this.link);
    }
  }

  private take(message: unknown): void {
    const answer = resultSchema.safeParse(message).data;
    if (answer) this.settle(answer.id, answer.error && HeroError.from(answer.error), answer.result);
    else this.takeHeartbeat(message);
  }

  private takeHeartbeat(message: unknown): void {
    const versioned = versionedSchema.safeParse(message).data;
    if (!versioned) return;
    if (versioned.link !== this.theirLink) this.forgetLink();
    this.theirLink = versioned.link;
    const heartbeat = heartbeatSchema.safeParse(message).data;
    const unreadable = `The hub cannot read what \`${this.name}\` says of itself. A machine may have 500 repos and 2,000 users.`;
    const problem = mismatchOf(this.name, versioned, OWN_VERSION) ?? (heartbeat ? undefined : unreadable);
    if (problem && problem !== this.problem) this.log.error(problem);
    this.problem = problem;

    if (problem || !heartbeat || heartbeat.isLeaving) {
      if (!problem) this.forgetLink();
      this.setPresence('offline');
      return;
    }
    this.facts = heartbeat.facts;
    this.aheadMs = heartbeat.now - Date.now();
    this.silence.refresh();
    if (this.current) this.setPresence('online');
  }

  private async welcome(link: Link): Promise<void> {
    await link.dropUnread();
    // Any call tells it the hub's version.
    if (this.problem) return void this.call('close', { id: '' }).catch(() => {});
    this.current = {};
    this.setPresence('online');
  }

  private settle(id: string, error: Error | undefined, result?: unknown): void {
    this.calls.get(id)?.(error, result);
    this.calls.delete(id);
  }

  private forgetLink(): void {
    this.theirLink = undefined;
    this.current = undefined;
    for (const id of this.calls.keys()) this.settle(id, new LinkLost());
    this.emit('change');
  }

  private setPresence(presence: 'online' | 'offline'): void {
    this.presence = presence;
    this.emit('change');
  }
}
