import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Finding } from '../../domain/finding.js';
import type { SessionId } from '../../domain/session.js';
import { count } from '../../domain/text.js';
import type { Store } from '../../engine/store.js';
import { type Failure, fixFor, type SlackApi } from './api.js';
import { duration } from './render/notice.js';
import { CARD, Outbox, URGENCY } from './send/outbox.js';
import { Sender } from './send/sender.js';
import { marksOf } from './send/thread-client.js';
import { JournalReader } from './thread/journal-reader.js';

const DRAIN_MS = 2000;
const SUBJECT = 'Slack delivery';
const LATE_MS = 60_000;

/** Keeps each session's Slack thread in step with the journal. It is started once. */
export class SlackDelivery {
  private readonly store: Store;
  private readonly outbox: Outbox;
  private readonly reader: JournalReader;
  private readonly sender: Sender;
  private readonly stopping = new AbortController();

  constructor({ store, api, log }: { store: Store; api: SlackApi; log: Logger }) {
    this.store = store;
    this.outbox = new Outbox(store.sql, (sessionId) => this.sender.wake(sessionId));
    this.reader = new JournalReader(store, this.outbox, log);
    this.sender = new Sender({ store, api, outbox: this.outbox, signal: this.stopping.signal }, log);
  }

  start(): void {
    this.reader.start();
    for (const sessionId of this.outbox.sessionsWaiting()) this.sender.wake(sessionId);
  }

  /** Gives answers and requests a moment to go out. The rest is stored, and goes after the next start. */
  async stop(drainMs = DRAIN_MS): Promise<void> {
    if (this.stopping.signal.aborted) return;
    const deadline = Date.now() + drainMs;
    try {
      this.reader.read();
      while (Date.now() < deadline && this.outbox.backlog(URGENCY.final).count > 0) await delay(20);
    } finally {
      this.reader.stop();
      this.stopping.abort();
    }
  }

  backlog(sessionId?: SessionId): Backlog {
    const { count, since } = this.outbox.backlog(URGENCY.decoration, sessionId);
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
          session.channel === channel && !session.threadTs && this.outbox.mayBeShown(session.id, CARD),
      );
  }

  findings(): Finding[] {
    return deliveryFindings(this.store, this.backlog(), this.sender.failures());
  }
}

export interface Backlog {
  /** Messages, edits, files and reactions that Slack does not have yet. */
  count: number;
  oldestAgeMs: number;
  lastError?: string;
}

export function deliveryFindings(
  store: Store,
  backlog: Backlog,
  failures: Map<SessionId, Failure>,
): Finding[] {
  const findings = [...deletedThreads(store), ...failingThreads(failures)];
  if (findings.length > 0) return findings;

  const detail = backlog.count === 0 ? 'Every thread is up to date.' : `${waitingInWords(backlog)}.`;
  if (backlog.oldestAgeMs < LATE_MS) return [{ level: 'ok', subject: SUBJECT, detail }];
  const fix = "Slack's rate limits set the pace. Spread busy sessions over more channels.";
  return [{ level: 'warning', subject: SUBJECT, detail, fix }];
}

/** One line, or nothing if Slack is up to date. */
export function backlogInWords(backlog: Backlog): string | undefined {
  const { lastError } = backlog;
  if (backlog.count === 0) return lastError && `Slack: ${lastError}.`;
  return `Slack: ${waitingInWords(backlog)}${lastError ? ` (${lastError})` : ''}.`;
}

function waitingInWords(backlog: Backlog): string {
  return `${count(backlog.count, 'update')} waiting, the oldest for ${duration(backlog.oldestAgeMs)}`;
}

function deletedThreads(store: Store): Finding[] {
  return store.sessions
    .current()
    .filter(({ id, endedAt }) => !endedAt && marksOf(store, id).deleted)
    .map(({ id }) => ({
      level: 'problem',
      subject: SUBJECT,
      detail: `The thread of session ${id} was deleted, so nothing more of it is shown in Slack.`,
      fix: `Use it with \`hero attach ${id}\`, or close it with \`hero end ${id}\`.`,
    }));
}

/** One finding for each error, however many threads have it. */
function failingThreads(failures: Map<SessionId, Failure>): Finding[] {
  const sessionsByError = new Map<string, SessionId[]>();
  for (const [sessionId, { error }] of failures) {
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
