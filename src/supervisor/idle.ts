import ms from 'ms';
import { descendantsOf } from '../domain/family.js';
import { isLive } from '../domain/lifecycle.js';
import type { Session } from '../domain/session.js';
import { SessionRecord } from '../sessions/record.js';
import { attemptEach, BY_SUPERVISOR, DAY_MS, HOUR_MS, type Pass } from './pass-context.js';

/** Only the daemon does this: while it is down, output and replies go unread, so nothing is known to be idle. */
export async function stopIdle(pass: Pass, hours: number): Promise<void> {
  const { store, tmux, daemon } = pass;
  if (!daemon || hours === 0) return;

  const isIdle = (session: Session | undefined): boolean =>
    (session?.state === 'idle' || session?.state === 'ready') &&
    session.activeAt <= pass.now - hours * HOUR_MS &&
    store.requests.blocking(session.id).length === 0 &&
    store.inputs.countWaiting(session.id) === 0;
  const candidates = store.sessions.current().filter(isIdle);
  const reason = `Stopped after ${ms(Math.ceil(hours * HOUR_MS), { long: true })} without activity.`;

  await attemptEach(
    pass,
    'stop',
    candidates.map(({ id }) => id),
    async (id) => {
      await daemon.sessions.worker(id).catchUp();
      const watched = (await tmux.survey()).some(
        ({ sessionId, attached }) => sessionId === id && attached > 0,
      );
      // Asked again, since a reply may have come meanwhile.
      if (watched || !isIdle(store.sessions.get(id))) return;
      await daemon.sessions.stop(id, BY_SUPERVISOR, reason);
      pass.report.stopped.push(id);
    },
  );
}

/** Ends the sessions that have been stopped, or failed, for a long time. Only the daemon does this, for the same reason. */
export async function endStopped(pass: Pass, days: number): Promise<void> {
  const { store, daemon } = pass;
  if (!daemon || days === 0) return;
  const cutoff = pass.now - days * DAY_MS;
  const isDue = (session: Session | undefined): boolean => {
    if (!session || isLive(session.state) || session.endedAt || session.mirror || session.activeAt > cutoff)
      return false;
    const [stop] = store.journal.read({
      sessionId: session.id,
      kinds: ['session.state'],
      newestFirst: true,
      limit: 1,
    });
    return (stop?.at ?? 0) <= cutoff;
  };
  const candidates = store.sessions.current().filter(isDue);
  const text = `This session has not run for ${ms(Math.ceil(days * DAY_MS), { long: true })}, so Hero ends it. \`HERO_END_STOPPED_DAYS\` sets that time.`;

  await attemptEach(
    pass,
    'end',
    candidates.map(({ id }) => id),
    async (id) => {
      // Its end would be that of its workers too.
      const workers = descendantsOf(id, store.sessions.current()).filter(({ endedAt }) => !endedAt);
      if (![store.sessions.get(id), ...workers].every(isDue)) return;
      new SessionRecord(store, id).tell('info', text, { cause: BY_SUPERVISOR });
      await daemon.sessions.end(id, BY_SUPERVISOR);
      pass.report.ended.push(id);
    },
  );
}
