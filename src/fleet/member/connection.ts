// A machine's end of the link. It dials out, and goes on trying for as long as the daemon runs.

import { setTimeout as delay } from 'node:timers/promises';
import { AuthorizationError, nkeyAuthenticator } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import { z } from 'zod';
import { withDeadline } from '../../domain/async.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import type { MachineFacts } from '../../domain/machine.js';
import { Link } from '../link.js';
import { HEARTBEAT_MS, type Heartbeat, mismatchOf, OWN_VERSION } from '../protocol.js';
import type { Answers } from './gate.js';
import type { Membership } from './membership.js';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2000;
const GOODBYE_MS = 1000;
const FACTS_MS = 250;
/** For a moment after a machine has joined, the server may not know it yet. */
const MOST_REFUSALS = 3;

const versionedSchema = z.looseObject({ protocol: z.number(), version: z.string() });
const callSchema = z.object({
  link: z.string(),
  id: z.string(),
  method: z.enum(['greet', 'follow', 'run', 'open', 'read', 'write', 'close', 'discard']),
  argument: z.unknown(),
});

interface Parts {
  membership: Membership;
  gate: Answers & { hangUp(): void };
  facts(): Promise<MachineFacts>;
  redact(text: string): string;
  log: Logger;
}

export class HubConnection {
  private readonly stopping = new AbortController();
  private running?: Promise<void>;
  private link?: Link;
  private facts?: MachineFacts;
  private refusals = 0;
  private hasReported = false;
  private finding: Finding;

  constructor(private readonly parts: Parts) {
    this.finding = this.unreachable('not tried yet');
  }

  start(): void {
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    if (this.link) await withDeadline(this.beat(this.link, true), GOODBYE_MS);
    await this.link?.close();
    await withDeadline(this.running, GOODBYE_MS);
  }

  async findings(): Promise<Finding[]> {
    return [this.finding];
  }

  /** One line, or nothing while the hub is following. */
  backlog(): string | undefined {
    return this.finding.level === 'ok' ? undefined : this.finding.detail;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    for (let waitMs = FIRST_RETRY_MS; !signal.aborted; waitMs = Math.min(2 * waitMs, LONGEST_RETRY_MS)) {
      const failure = await this.serve().then(
        () => new Error('the connection closed'),
        (error: unknown) => error,
      );
      await this.link?.close();
      this.link = undefined;
      this.parts.gate.hangUp();
      if (signal.aborted) return;
      if (this.finding.level === 'ok') waitMs = FIRST_RETRY_MS;
      this.refusals = failure instanceof AuthorizationError ? this.refusals + 1 : 0;
      this.report(this.refusals < MOST_REFUSALS ? this.unreachable(messageOf(failure)) : REMOVED);
      await delay(waitMs, undefined, { signal }).catch(() => {});
    }
  }

  private async serve(): Promise<void> {
    const { servers, certificate, seed } = this.parts.membership;
    const link = await Link.open(
      { servers, certificate, authenticator: nkeyAuthenticator(Buffer.from(seed)) },
      'machine',
    );
    this.link = link;
    if (this.stopping.signal.aborted) return;
    const beating = new AbortController();
    try {
      for await (const text of link.receive(() => void this.keepBeating(link, beating.signal)))
        if (text) this.take(link, text);
    } finally {
      beating.abort();
    }
  }

  private async keepBeating(link: Link, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.stopping.signal.aborted) {
      await this.beat(link);
      await delay(HEARTBEAT_MS, undefined, { signal }).catch(() => {});
    }
  }

  private async beat(link: Link, isLeaving?: boolean): Promise<void> {
    try {
      const facts = await this.latestFacts();
      await link.send({
        ...OWN_VERSION,
        link: link.id,
        now: Date.now(),
        facts,
        isLeaving,
      } satisfies Heartbeat);
    } catch (error) {
      this.parts.log.debug(`A heartbeat failed: ${messageOf(error)}`);
    }
  }

  /** Finding the runtimes runs their programs. On a busy machine that can take longer than the hub waits for a heartbeat. */
  private async latestFacts(): Promise<MachineFacts> {
    const fresh = this.parts.facts().then((facts) => {
      this.facts = facts;
      return facts;
    });
    await withDeadline(
      fresh.catch(() => {}),
      FACTS_MS,
    );
    return this.facts ?? fresh;
  }

  private take(link: Link, text: string): void {
    const { membership, gate, redact } = this.parts;
    const message = parseJson(versionedSchema, text);
    const mismatch = message && mismatchOf(membership.name, OWN_VERSION, message);
    if (mismatch) {
      this.report({
        level: 'problem',
        subject: 'hub',
        detail: mismatch,
        fix: 'Its sessions go on meanwhile.',
      });
      return;
    }
    const call = callSchema.safeParse(message).data;
    if (call?.link !== link.id || this.stopping.signal.aborted) return;
    if (call.method === 'greet')
      this.report({ level: 'ok', subject: 'hub', detail: `connected as ${membership.name}` });

    const { id, method, argument } = call;
    Promise.resolve()
      .then(() => Reflect.apply(gate[method], gate, [argument]))
      .then(
        (result) => ({ id, result }),
        (error: unknown) => ({
          id,
          error: {
            code: error instanceof HeroError ? error.code : 'internal',
            message: redact(messageOf(error)),
          },
        }),
      )
      // What fails because the daemon is stopping is asked again of the next one.
      .then((answer) => (this.stopping.signal.aborted ? undefined : link.send(answer)))
      .catch(() => {});
  }

  private unreachable(why: string): Finding {
    const detail = `The hub at ${this.parts.membership.servers.join(' or ')} cannot be reached (${why}).`;
    return {
      level: 'warning',
      subject: 'hub',
      detail,
      fix: 'Hero keeps trying, and sessions go on. Check that the hub runs, and the network.',
    };
  }

  private report(finding: Finding): void {
    const isNews = finding.level !== this.finding.level || !this.hasReported;
    this.finding = finding;
    this.hasReported = true;
    if (!isNews) return;
    if (finding.level === 'ok') this.parts.log.info(`The hub has this machine, ${finding.detail}`);
    else this.parts.log.warn(`${finding.detail} ${finding.fix}`);
  }
}

const REMOVED: Finding = {
  level: 'problem',
  subject: 'hub',
  detail: 'The hub has removed this machine.',
  fix: 'Its sessions go on here. Run `hero leave`, and to return, join with a new ticket.',
};
