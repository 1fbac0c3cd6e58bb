// Gives other people's messages their turn with an agent, in few enough sessions that the owner always has room.

import { randomUUID } from 'node:crypto';
import { HeroError } from '../../domain/errors.js';
import { type Delivery, isAfter, threadKey } from '../../domain/personal.js';
import type { Session } from '../../domain/session.js';
import { isLive } from '../../domain/session.js';
import { modeNow } from '../../policy/response-modes.js';
import type { QuotedMessage } from '../../policy/untrusted.js';
import { fromMrkdwn } from '../slack/receive/typed-text.js';
import { ToolFailed } from './client.js';
import { owner, type PersonalContext } from './context.js';
import { readThread } from './poster.js';
import { isForBot } from './sweeper.js';

const MOST_SESSIONS = 3;
const LONGEST_WAIT_MS = 3_600_000;
const STOP_AFTER_MS = 5 * 60_000;
const END_AFTER_MS = 24 * 3_600_000;

export async function startTurns(context: PersonalContext): Promise<void> {
  const { deliveries, threads, personal } = context;
  // One message of a thread at a time, so that each answer has one question.
  const busy = new Set(deliveries.inStatus('running').map(threadKey));
  let full = false;

  for (const delivery of deliveries.inStatus('waiting').filter(({ scope }) => scope !== 'self')) {
    const { trail, receivedAt } = delivery;
    if (isForBot(context, delivery)) deliveries.settle(trail, 'ignored', 'The bot has this thread.');
    else if (modeNow(delivery, personal()) === 'observe') deliveries.settle(trail, 'observed');
    else if (Date.now() - receivedAt > LONGEST_WAIT_MS)
      fail(context, delivery, 'No session was free for an hour.');
    else if (!busy.has(threadKey(delivery))) {
      busy.add(threadKey(delivery));
      const session = threads.sessionOf(delivery);
      if (session && isLive(session.state)) {
        if (isIdle(context, session)) await startTurn(context, delivery);
        continue;
      }
      full ||= !(await makeRoom(context));
      if (!full) await startTurn(context, delivery);
    }
  }
}

/** A failed turn is logged and shown in the dashboard. The sender hears nothing of it. */
export function fail({ deliveries, log }: PersonalContext, { trail }: Delivery, why: string): void {
  log.warn({ trail }, `A personal message got no reply: ${why}`);
  deliveries.settle(trail, 'failed', why);
}

/** Stops and ends the sessions that are no longer needed. A reply in its thread revives a stopped one. */
export async function retireSessions(context: PersonalContext): Promise<void> {
  for (const session of context.threads.forOthers()) {
    const quietMs = Date.now() - session.activeAt;
    // Ending it clears the input that it failed on, which would else run with the thread's next message.
    if (session.state === 'error' || quietMs > END_AFTER_MS) await runOn(context, 'end', session);
    else if (quietMs > STOP_AFTER_MS && isIdle(context, session)) await runOn(context, 'stop', session);
  }
}

async function startTurn(context: PersonalContext, delivery: Delivery): Promise<void> {
  try {
    const earlier = await earlierMessages(context, delivery);
    const caller = { ...owner(delivery.trail), readEarlier: async () => earlier };
    await context.gateway.run('draft-reply', { sender: delivery.sender }, caller);
  } catch (error) {
    const isFinal = error instanceof ToolFailed || (error instanceof HeroError && error.code !== 'storage');
    if (!isFinal) throw error;
    fail(context, delivery, error.message);
  }
}

async function earlierMessages(
  context: PersonalContext,
  { channel, threadTs, ts }: Delivery,
): Promise<QuotedMessage[]> {
  const messages = await readThread(context, channel, threadTs).catch((error: unknown) => {
    // A message that begins a thread has nothing before it, and a backend may know no thread there yet.
    if (error instanceof ToolFailed && threadTs === ts) return [];
    throw error;
  });
  return messages
    .filter((message) => isAfter(ts, message.ts))
    .map(({ user, is_self, text }) => ({ author: is_self ? 'me' : user, text: fromMrkdwn(text) }));
}

/** They take at most half of the owner's places, and never the last one. */
async function makeRoom(context: PersonalContext): Promise<boolean> {
  const { store, threads, settings } = context;
  const places = Math.min(settings().maxSessions, settings().maxSessionsPerUser);
  const theirs = (): Session[] => threads.forOthers().filter(({ state }) => isLive(state));
  const hasRoom = (): boolean =>
    theirs().length < Math.min(MOST_SESSIONS, Math.floor(places / 2)) &&
    store.sessions.current().filter(({ state }) => isLive(state)).length + 1 < settings().maxSessions;
  if (hasRoom()) return true;

  const [idlest] = theirs()
    .filter((session) => isIdle(context, session))
    .sort((a, b) => a.activeAt - b.activeAt);
  if (idlest && !theirs().some(({ state }) => state === 'closing')) await runOn(context, 'stop', idlest);
  return hasRoom();
}

function isIdle({ store, deliveries }: PersonalContext, { id, state }: Session): boolean {
  return (
    (state === 'idle' || state === 'ready') &&
    store.inputs.countWaiting(id) === 0 &&
    !deliveries.inStatus('running').some(({ sessionId }) => sessionId === id)
  );
}

async function runOn({ gateway }: PersonalContext, verb: 'stop' | 'end', { id }: Session): Promise<void> {
  await gateway.run(verb, { session: id }, owner(`personal:${randomUUID()}`));
}
