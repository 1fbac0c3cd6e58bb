// When a turn ends at a usage limit that names its end, the thread offers to go on then.

import type { Logger } from 'pino';
import { z } from 'zod';
import type { Threads } from '../../api/engine.js';
import { HERO } from '../../domain/actor.js';
import type { Entry } from '../../domain/events.js';
import { type Timing, timeInWords } from '../../domain/schedule.js';
import type { SessionId } from '../../domain/session.js';
import { globalVerb } from '../commands/command.js';
import type { Store } from '../store.js';
import { machineTimeZone, ScheduleTable, sessionOf } from './table.js';
import { createSchedule, ownedSession } from './verbs.js';

/** The limit's clock and this machine's may differ a little. */
const AFTER_RESET_MS = 5000;
const GO_ON = 'The usage limit has reset. Go on from where you were.';
const NAMES_LIMIT = /\blimit\b/i;

/** What the button under a usage limit does. */
export const continueLater = globalVerb({
  name: 'continue-later',
  summary: 'Go on when the usage limit has reset',
  access: 'member',
  hidden: true,
  input: z.object({ session: z.string(), at: z.number() }),
  async run(context, { session, at }) {
    const { store, caller, threads, scheduler } = context;
    const target = { session: ownedSession(session, context).id };
    const waiting = new ScheduleTable(store.db)
      .all()
      .find((each) => each.afterLimit && each.nextAt && sessionOf(each) === target.session);
    if (waiting) return { text: `That is scheduled already, as \`${waiting.id}\`.` };
    const timeZone = (await threads.timeZoneOf(caller.actor.id)) ?? machineTimeZone();
    const timing: Timing = { type: 'once', at: Math.max(at + AFTER_RESET_MS, scheduler.now() + 1000) };
    const { text, data } = await createSchedule(context, {
      timing,
      timeZone,
      target,
      prompt: GO_ON,
      afterLimit: true,
    });
    // It takes the offer's place, for all to see.
    store.journal.append(target.session, { kind: 'notice', level: 'info', text, key: limitKey(at) }, caller);
    return { text: '', data };
  },
});

const limitKey = (resetsAt: number): string => `limit-${resetsAt}`;

/** Also makes the offers that an earlier daemon died before making. */
export function offerToContinue(store: Store, threads: Pick<Threads, 'timeZoneOf'>, log: Logger): void {
  const { journal, sessions } = store;

  /** Idempotent. */
  async function offer(id: SessionId): Promise<void> {
    const [end] = journal.read({
      sessionId: id,
      kinds: ['turn.started', 'turn.ended'],
      newestFirst: true,
      limit: 1,
    });
    const error = end?.event.kind === 'turn.ended' ? end.event.error : undefined;
    const session = error && NAMES_LIMIT.test(error) ? sessions.get(id) : undefined;
    if (!end || !error || !session || session.endedAt || session.mirror || session.machine) return;

    const { resetTimeIn } = await import('./timing.js');
    const at = resetTimeIn(error, machineTimeZone(), end.at);
    // One that had just passed is the limit that a scheduled try has already waited for.
    if (!at || (at < end.at && end.traceId?.startsWith('schedule:'))) return;
    const time = timeInWords(at, (await threads.timeZoneOf(session.owner)) ?? machineTimeZone());
    const key = limitKey(at);
    const isOffer = ({ event }: Entry): boolean => event.kind === 'notice' && event.key === key;
    if (journal.read({ sessionId: id, kinds: ['notice'], after: end.seq }).some(isOffer)) return;
    const buttons = [{ label: 'Continue then', verb: 'continue-later', input: { at } }];
    const notice = {
      kind: 'notice',
      level: 'info',
      text: `The limit resets ${time}.`,
      buttons,
      key,
    } as const;
    journal.append(id, notice, { actor: HERO, traceId: end.traceId });
  }

  const tryOffer = (id: SessionId): void =>
    void offer(id).catch((err) => log.warn({ err }, 'Could not offer to continue'));
  journal.on('turn.ended', (id, { error }) => error && queueMicrotask(() => tryOffer(id)));
  for (const { id } of sessions.current()) tryOffer(id);
}
