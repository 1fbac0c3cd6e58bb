import type { Finding } from '../domain/finding.js';
import type { SessionId } from '../domain/session.js';
import { count } from '../domain/text.js';
import type { Store } from '../store/store.js';
import { duration } from './render/steps.js';
import type { Failure } from './send/failure.js';
import { fixFor } from './send/failure.js';
import { marksOf } from './send/link.js';

export interface Backlog {
  /** Messages, edits, files and reactions that Slack does not have yet. */
  count: number;
  oldestAgeMs: number;
  lastError?: string;
}

const SUBJECT = 'Slack delivery';

const LATE_MS = 60_000;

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
