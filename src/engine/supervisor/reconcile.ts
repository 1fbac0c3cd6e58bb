import { join } from 'node:path';
import type { SessionId } from '../../domain/session.js';
import { isLive, shouldRun } from '../../domain/session.js';
import { SessionRecord } from '../sessions/record.js';
import { finishClosing, noteLossWhileDown } from '../sessions/transitions.js';
import { attemptEach, BY_SUPERVISOR, type Pass } from './pass.js';
import { orphansIn } from './rollback.js';

/** Brings the database and tmux to agree. The survey lists only panes that Hero opened and marked. */
export async function reconcile(pass: Pass): Promise<void> {
  const { store, tmux, report } = pass;
  // Read first: tmux's answer says nothing of a program that was started after the question.
  const expected = store.sessions
    .current()
    .filter(({ id, state }) => shouldRun(state) && store.sessions.bookkeeping(id).launchedAt);
  const panes = await tmux.survey();
  const withPanes = new Set(panes.map(({ sessionId }) => sessionId));
  const orphans = orphansIn(store, panes);

  const lost = expected.filter(({ id }) => !withPanes.has(id));
  if (lost.length > 0) await pass.daemon?.heartbeat.beat();
  await attemptEach(
    pass,
    'record the loss of',
    lost.map(({ id }) => id),
    async (id) => {
      if (!pass.daemon) {
        // A paused session's processes outlive its pane.
        await tmux.panesOf(id, join(pass.sessionsDir, id)).close();
        recordLoss(pass, id);
      }
      report.lost.push(id);
    },
  );

  await attemptEach(pass, 'remove the panes of', withPanes, async (id) => {
    const session = store.sessions.get(id);
    if (orphans.includes(id) || (session && isLive(session.state))) return;
    // Queued in the same tick as the check, so a launch that follows a revival comes after it.
    await tmux.panesOf(id, join(pass.sessionsDir, id)).close();
    report.strays.push(id);
  });
}

/** With the daemon down nothing is launched: a session with unfinished work waits in `degraded` for the next. */
function recordLoss({ store }: Pass, id: SessionId): void {
  const record = new SessionRecord(store, id);
  store.transaction(() => {
    noteLossWhileDown(record, 'Its tmux session is gone.', BY_SUPERVISOR);
    if (record.session.state !== 'closing') return;
    record.updateBookkeeping({ launchedAt: undefined, suspended: undefined });
    finishClosing(record);
  });
}
