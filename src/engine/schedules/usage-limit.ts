import type { Logger } from 'pino';
import type { Threads } from '../../api/engine.js';
import { HERO } from '../../domain/actor.js';
import { timeInWords } from '../../domain/schedule.js';
import type { SessionId } from '../../domain/session.js';
import type { Store } from '../store.js';
import { machineTimeZone } from './table.js';
import { limitKey } from './verbs.js';

/** When a turn ends at a usage limit that names its end, the thread offers to go on then. */
export function offerToContinue(store: Store, threads: Pick<Threads, 'timeZoneOf'>, log: Logger): void {
  async function offer(id: SessionId, error: string, traceId?: string): Promise<void> {
    const { resetTimeIn } = await import('./timing.js');
    const at = resetTimeIn(error, machineTimeZone(), Date.now());
    const session = store.sessions.get(id);
    // One that has just passed is the limit that a scheduled try has already waited for.
    if (
      !at ||
      !session ||
      session.mirror ||
      session.machine ||
      (at < Date.now() && traceId?.startsWith('schedule:'))
    )
      return;
    const time = timeInWords(at, (await threads.timeZoneOf(session.owner)) ?? machineTimeZone());
    const buttons = [{ label: 'Continue then', verb: 'continue-later', input: { at } }];
    const notice = {
      kind: 'notice',
      level: 'info',
      text: `The limit resets ${time}.`,
      buttons,
      key: limitKey(at),
    } as const;
    store.journal.append(id, notice, { actor: HERO, traceId });
  }

  store.journal.on('turn.ended', (id, { error }, { traceId }) => {
    if (error && /\blimit\b/i.test(error))
      offer(id, error, traceId).catch((err) => log.warn({ err }, 'Could not offer to continue'));
  });
}
