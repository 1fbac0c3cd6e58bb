import ms from 'ms';
import type { Session } from '../domain/session.js';
import { attemptEach, BY_SUPERVISOR, HOUR_MS, type Pass } from './pass-context.js';

/** Only the daemon does this: while it is down, output and replies go unread, so nothing is known to be idle. */
export async function stopIdle(pass: Pass, hours: number): Promise<void> {
  const { store, tmux, daemon } = pass;
  if (!daemon || hours === 0) return;

  const isIdle = (session: Session | undefined): boolean =>
    (session?.state === 'idle' || session?.state === 'ready') &&
    session.activeAt <= pass.now - hours * HOUR_MS &&
    store.requests.pending(session.id).length === 0 &&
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
