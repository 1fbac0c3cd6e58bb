import ms from 'ms';
import type { Finding } from '../domain/finding.js';
import { isLive } from '../domain/lifecycle.js';
import type { Session } from '../domain/session.js';
import type { Store } from '../store/store.js';

/** How late a heartbeat may be on a busy machine. */
const LATE_MS = 30_000;

/** What in the running daemon is stuck, or waits for a person. */
export function checkSessions(
  store: Store,
  lastBeatAt: number | undefined,
  intervalSeconds: number,
): Finding[] {
  const sessions = store.sessions.current();
  const live = sessions.filter(({ state }) => isLive(state)).length;
  const findings = sessions.flatMap((session) => checkSession(store, session));
  if (Date.now() - (lastBeatAt ?? 0) > intervalSeconds * 1000 + LATE_MS) {
    const detail = `tmux has not answered ${lastBeatAt ? `for ${ms(Date.now() - lastBeatAt)}` : 'yet'}.`;
    findings.push({
      level: 'problem',
      subject: 'heartbeat',
      detail,
      fix: "Look for the cause in Hero's log.",
    });
  }
  return [
    { level: 'ok', subject: 'daemon', detail: `running as process ${process.pid}; live sessions: ${live}` },
    ...findings,
  ];
}

function checkSession(store: Store, { id, state, reason }: Session): Finding[] {
  const warn = (detail: string, fix: string): Finding[] => [
    { level: 'warning', subject: `session ${id}`, detail, fix },
  ];
  if (state === 'error') return warn(reason ?? 'It failed.', `\`resume ${id}\` tries again.`);
  if (state === 'degraded') return warn(reason ?? 'It is down.', 'Hero is about to start it again.');
  if (store.requests.pending(id).length > 0) return warn('It waits for an answer.', 'Answer in its thread.');
  if (state === 'paused' && store.inputs.countWaiting(id) > 0) {
    return warn('It is paused, and holds replies.', `\`resume ${id}\` delivers them.`);
  }
  return [];
}
