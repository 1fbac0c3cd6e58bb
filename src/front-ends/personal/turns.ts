// Gives other people's messages their turn with an agent, in few enough sessions that the owner always has room.

import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { SessionInfo } from '../../api/engine.js';
import type { RepoSettings, Settings } from '../../config/settings.js';
import { HeroError } from '../../domain/errors.js';
import { type Delivery, isAfter, threadKey } from '../../domain/personal.js';
import { isLive, type Session } from '../../domain/session.js';
import { DAY_MS, HOUR_MS } from '../../domain/time.js';
import { modeNow } from '../../policy/response-modes.js';
import type { QuotedMessage } from '../../policy/untrusted.js';
import { fromMrkdwn } from '../slack/receive/typed-text.js';
import { ToolFailed } from './client.js';
import { owner, type PersonalContext, sessionIn } from './context.js';
import { readThread } from './poster.js';

const MOST_SESSIONS = 3;
const LONGEST_WAIT_MS = HOUR_MS;
const STOP_AFTER_MS = 5 * 60_000;
const END_AFTER_MS = DAY_MS;

const TASK = [
  'Someone wrote to me in Slack: theirs is the last message below. Write my reply to it.',
  'Your final message may reach them word for word, so give only the reply: short, in plain text, in their language.',
  'You may read this repo to get it right. Change nothing, and give away nothing that the question does not need.',
].join(' ');

export async function startTurns(context: PersonalContext): Promise<void> {
  const { deliveries, personal } = context;
  // One message of a thread at a time, so that each answer has one question.
  const busy = new Set(deliveries.inStatus('running').map(threadKey));
  let full = false;

  for (const delivery of deliveries.inStatus('waiting').filter(({ scope }) => scope !== 'self')) {
    const { traceId, receivedAt } = delivery;
    if (context.isForBot(delivery)) deliveries.settle(traceId, 'ignored', 'The bot has this thread.');
    else if (modeNow(delivery, personal()) === 'observe') deliveries.settle(traceId, 'observed');
    else if (Date.now() - receivedAt > LONGEST_WAIT_MS)
      fail(context, delivery, 'No session was free for an hour.');
    else if (!busy.has(threadKey(delivery))) {
      busy.add(threadKey(delivery));
      const session = await sessionIn(context, delivery);
      if (session && isLive(session.state)) {
        if (isIdle(context, session)) await startTurn(context, delivery, session);
        continue;
      }
      full ||= !(await makeRoom(context));
      if (!full) await startTurn(context, delivery, session);
    }
  }
}

/** A failed turn is logged and shown in the dashboard. The sender hears nothing of it. */
export function fail({ deliveries, log }: PersonalContext, { traceId }: Delivery, why: string): void {
  log.warn({ traceId }, `A personal message got no reply: ${why}`);
  deliveries.settle(traceId, 'failed', why);
}

/** Stops and ends the sessions that are no longer needed. A reply in its thread revives a stopped one. */
export async function retireSessions(context: PersonalContext): Promise<void> {
  for (const session of context.threads.forOthers(await context.engine.read('sessions', {}))) {
    const quietMs = Date.now() - session.activeAt;
    // Ending it clears the input that it failed on, which would else run with the thread's next message.
    if (session.state === 'error' || quietMs > END_AFTER_MS) await runOn(context, 'end', session);
    else if (quietMs > STOP_AFTER_MS && isIdle(context, session)) await runOn(context, 'stop', session);
  }
}

async function startTurn(context: PersonalContext, delivery: Delivery, session?: Session): Promise<void> {
  try {
    const { traceId, sender, text } = delivery;
    const caller = {
      ...owner(traceId),
      earlier: [...(await earlierMessages(context, delivery)), { author: sender, text }],
    };
    const input = {
      sender,
      task: TASK,
      session: session?.id,
      repo: session?.repo ?? personalRepo(context.settings()).name,
    };
    const { data } = await context.engine.run({ caller, verb: 'draft-reply', input });
    const { session: sessionId } = z.object({ session: z.string() }).parse(data);
    context.threads.bind(sessionId, delivery);
    context.deliveries.update(traceId, { status: 'running', sessionId });
  } catch (error) {
    const isFinal = error instanceof ToolFailed || (error instanceof HeroError && error.code !== 'storage');
    if (!isFinal) throw error;
    fail(context, delivery, error.message);
  }
}

/** With several repos none is picked, because other people get to hear what is in it. */
function personalRepo({ repos, personal }: Settings): RepoSettings {
  const repo = repos.length === 1 ? repos[0] : repos.find(({ name }) => name === personal?.repo);
  if (repo) return repo;
  throw new HeroError(
    'invalid_settings',
    'Set `repo` under `[personal]` to the repo that replies are drawn from.',
  );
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
  const { engine, threads, settings } = context;
  const places = Math.min(settings().maxSessions, settings().maxSessionsPerUser);
  async function look(): Promise<{ theirs: SessionInfo[]; hasRoom: boolean }> {
    const live = (await engine.read('sessions', {})).filter(
      ({ state, machine }) => isLive(state) && !machine,
    );
    const theirs = threads.forOthers(live);
    const isWithinShare = theirs.length < Math.min(MOST_SESSIONS, Math.floor(places / 2));
    return { theirs, hasRoom: isWithinShare && live.length + 1 < settings().maxSessions };
  }
  const { theirs, hasRoom } = await look();
  if (hasRoom) return true;
  const [idlest] = theirs
    .filter((session) => isIdle(context, session))
    .sort((a, b) => a.activeAt - b.activeAt);
  if (idlest && !theirs.some(({ state }) => state === 'closing')) await runOn(context, 'stop', idlest);
  return (await look()).hasRoom;
}

function isIdle({ deliveries }: PersonalContext, { id, state, waitingInputs }: SessionInfo): boolean {
  return (
    (state === 'idle' || state === 'ready') &&
    waitingInputs === 0 &&
    !deliveries.inStatus('running').some(({ sessionId }) => sessionId === id)
  );
}

async function runOn({ engine }: PersonalContext, verb: 'stop' | 'end', { id }: Session): Promise<void> {
  await engine.run({ caller: owner(`personal:${randomUUID()}`), verb, input: { session: id } });
}
