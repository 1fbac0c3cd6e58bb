import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Finding } from '../domain/finding.js';
import type { SessionId } from '../domain/session.js';
import type { Store } from '../store/store.js';
import type { SlackApi } from './api.js';
import type { Backlog } from './delivery-health.js';
import { deliveryFindings } from './delivery-health.js';
import { marksOf } from './send/link.js';
import { CARD, Parts, URGENCY } from './send/parts.js';
import { Sender } from './send/sender.js';
import { JournalReader } from './thread/journal-reader.js';

const DRAIN_MS = 2000;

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
    return deliveryFindings(this.store, this.backlog(), this.sender.failures());
  }
}
