import { setTimeout as delay } from 'node:timers/promises';
import { JournalReader } from '../../api/journal-reader.js';
import type { Finding } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { count } from '../../domain/text.js';
import { type Failure, fixFor } from './api.js';
import type { SlackContext } from './context.js';
import { duration } from './render/notice.js';
import { CARD, Outbox, URGENCY } from './send/outbox.js';
import { Sender } from './send/sender.js';
import type { SlackSession } from './tables.js';
import { ThreadWriter } from './thread/apply.js';

const DRAIN_MS = 2000;
const SUBJECT = 'Slack delivery';
const LATE_MS = 60_000;

interface Backlog {
  /** Messages, edits, files and reactions that Slack does not have yet. */
  count: number;
  oldestAgeMs: number;
  lastError?: string;
}

/** Keeps each session's Slack thread in step with the journal. It is started once. */
export class SlackDelivery {
  private readonly outbox: Outbox;
  private readonly writer: ThreadWriter;
  private readonly reader: JournalReader;
  private readonly sender: Sender;
  private readonly stopReading = new AbortController();
  private readonly stopSending = new AbortController();
  private reading?: Promise<void>;

  constructor(private readonly options: Omit<SlackContext, 'signal'>) {
    this.outbox = new Outbox(options.db, (sessionId) => this.sender.wake(sessionId));
    this.writer = new ThreadWriter({ ...options, signal: this.stopReading.signal }, this.outbox);
    this.reader = new JournalReader(options.engine, options.db, this.writer);
    this.sender = new Sender({ ...options, outbox: this.outbox, signal: this.stopSending.signal });
  }

  start(): void {
    const onError = (err: unknown): void =>
      this.options.log.error({ err }, 'Cannot store what Slack should show');
    this.reading = this.reader.run(this.stopReading.signal, onError);
    this.writer.resume();
    for (const sessionId of this.outbox.sessionsWaiting()) this.sender.wake(sessionId);
  }

  /** Gives answers and requests a moment to go out. The rest is stored, and goes after the next start. */
  async stop(drainMs = DRAIN_MS): Promise<void> {
    if (this.stopReading.signal.aborted) return;
    this.stopReading.abort();
    const deadline = AbortSignal.timeout(drainMs);
    try {
      if (drainMs === 0) return;
      await this.reading;
      await this.reader.read(0, deadline);
      while (!deadline.aborted && this.outbox.backlog(URGENCY.final).count > 0) await delay(20);
    } finally {
      this.stopSending.abort();
    }
  }

  backlog(sessionId?: SessionId): Backlog {
    const { count, since } = this.outbox.backlog(URGENCY.decoration, sessionId);
    const failures = this.sender.failures();
    const failure = sessionId ? failures.get(sessionId) : [...failures.values()].at(-1);
    const deleted = sessionId !== undefined && this.options.tables.sessions.get(sessionId)?.deleted;
    const lastError = deleted ? 'the thread was deleted' : failure?.error;
    return { count, oldestAgeMs: since === null ? 0 : Date.now() - since, lastError };
  }

  /** Whether a card may be in `channel` already while its session does not know its thread yet. */
  awaitsRoot(channel: string): boolean {
    return this.options.tables.sessions
      .withoutThread(channel)
      .some(({ id }) => this.outbox.mayBeShown(id, CARD));
  }

  findings(): Finding[] {
    const deleted = this.options.tables.sessions.open().filter((session) => session.deleted);
    const findings = [...deleted.map(deletedThread), ...failingThreads(this.sender.failures())];
    if (findings.length > 0) return findings;

    const backlog = this.backlog();
    const detail = backlog.count === 0 ? 'Every thread is up to date.' : `${waitingInWords(backlog)}.`;
    if (backlog.oldestAgeMs < LATE_MS) return [{ level: 'ok', subject: SUBJECT, detail }];
    const fix = "Slack's rate limits set the pace. Spread busy sessions over more channels.";
    return [{ level: 'warning', subject: SUBJECT, detail, fix }];
  }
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

function deletedThread({ id }: SlackSession): Finding {
  const detail = `The thread of session ${id} was deleted, so nothing more of it is shown in Slack.`;
  const fix = `Use it with \`hero attach ${id}\`, or close it with \`hero end ${id}\`.`;
  return { level: 'problem', subject: SUBJECT, detail, fix };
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
