import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Finding } from '../domain/finding.js';
import type { SessionId } from '../domain/session.js';
import { count } from '../domain/text.js';
import type { Store } from '../store/store.js';
import type { SlackApi } from './api.js';
import { duration } from './render/steps.js';
import { fixFor } from './send/failure.js';
import { marksOf } from './send/link.js';
import { CARD, Parts, URGENCY } from './send/parts.js';
import { Sender } from './send/sender.js';
import { JournalReader } from './thread/journal-reader.js';

export interface Backlog {
  /** Messages, edits, files and reactions that Slack does not have yet. */
  count: number;
  oldestAgeMs: number;
  lastError?: string;
}

const SUBJECT = 'Slack delivery';
const DRAIN_MS = 2000;
const LATE_MS = 60_000;

/** Keeps each session's Slack thread in step with the journal. It is started once. */
export class SlackDelivery {
  private readonly store: Store;
  private readonly parts: Parts;
  private readonly reader: JournalReader;
  private readonly sender: Sender;
  private readonly stopping = new AbortController();

  constructor({ store, api, log }: { store: Store; api: SlackApi; log: Logger }) {
    this.store = store;
    this.parts = new Parts(store.sql, (sessionId) => this.sender.wake(sessionId));
    this.reader = new JournalReader(store, this.parts, log);
    this.sender = new Sender({ store, api, parts: this.parts, signal: this.stopping.signal }, log);
  }

  start(): void {
    this.reader.start();
    for (const sessionId of this.parts.sessionsWaiting()) this.sender.wake(sessionId);
  }

  /** Gives answers and requests a moment to go out. The rest is stored, and goes after the next start. */
  async stop(drainMs = DRAIN_MS): Promise<void> {
    if (this.stopping.signal.aborted) return;
    const deadline = Date.now() + drainMs;
    try {
      this.reader.read();
      while (Date.now() < deadline && this.parts.backlog(URGENCY.final).count > 0) await delay(20);
    } finally {
      this.reader.stop();
      this.stopping.abort();
    }
  }

  backlog(sessionId?: SessionId): Backlog {
    const { count, since } = this.parts.backlog(URGENCY.decoration, sessionId);
    const failures = this.sender.failures();
    const failure = sessionId ? failures.get(sessionId) : [...failures.values()].at(-1);
    const deleted = sessionId !== undefined && marksOf(this.store, sessionId).deleted;
    const lastError = deleted ? 'the thread was deleted' : failure?.error;
    return { count, oldestAgeMs: since === null ? 0 : Date.now() - since, lastError };
  }

  /** Whether a card may be in `channel` already while its session does not know its thread yet. */
  awaitsRoot(channel: string): boolean {
    return this.store.sessions
      .current()
      .some(
        (session) =>
          session.channel === channel && !session.threadTs && this.parts.mayBeShown(session.id, CARD),
      );
  }

  findings(): Finding[] {
    const findings = [...this.deletedThreads(), ...this.failingThreads()];
    if (findings.length > 0) return findings;
    const { count: waiting, oldestAgeMs } = this.backlog();
    const detail =
      waiting === 0
        ? 'Every thread is up to date.'
        : `${count(waiting, 'update')} waiting, the oldest for ${duration(oldestAgeMs)}.`;
    if (oldestAgeMs < LATE_MS) return [{ level: 'ok', subject: SUBJECT, detail }];
    const fix = "Slack's rate limits set the pace. Spread busy sessions over more channels.";
    return [{ level: 'warning', subject: SUBJECT, detail, fix }];
  }

  private deletedThreads(): Finding[] {
    return this.store.sessions
      .current()
      .filter(({ id, endedAt }) => !endedAt && marksOf(this.store, id).deleted)
      .map(({ id }) => ({
        level: 'problem',
        subject: SUBJECT,
        detail: `The thread of session ${id} was deleted, so nothing more of it is shown in Slack.`,
        fix: `Use it with \`hero attach ${id}\`, or close it with \`hero end ${id}\`.`,
      }));
  }

  /** One finding for each error, however many threads have it. */
  private failingThreads(): Finding[] {
    const sessionsByError = new Map<string, SessionId[]>();
    for (const [sessionId, { error }] of this.sender.failures()) {
      sessionsByError.set(error, [...(sessionsByError.get(error) ?? []), sessionId]);
    }
    return [...sessionsByError].map(([error, ids]) => {
      const fix = fixFor(error);
      return {
        level: fix ? 'problem' : 'warning',
        subject: SUBJECT,
        detail: `Messages wait (${error}) for ${ids.length === 1 ? 'session' : 'sessions'} ${ids.join(', ')}.`,
        fix: fix ?? 'Hero keeps trying. If this lasts, check the network and status.slack.com.',
      };
    });
  }
}
