// Hands the outbox to the backend. A post whose result was lost is looked for before it goes again.

import { z } from 'zod';
import { audit } from '../../api/engine.js';
import { HERO } from '../../domain/actor.js';
import { messageOf } from '../../domain/errors.js';
import { type Delivery, isAfter, type Settled, tsAt } from '../../domain/personal.js';
import { modeNow } from '../../policy/response-modes.js';
import { ToolFailed } from './client.js';
import type { PersonalContext } from './context.js';
import { DRAFT, READ_THREAD, SEND, sendResult, type ThreadMessage, threadResult } from './contract.js';
import type { Post } from './tables.js';
import { isCopyOf } from './wording.js';

const THREAD_MESSAGES = 200;
const MOST_FAILURES = 4;
/** Time for a request that was still on its way to show up in Slack. It doubles with each failure. */
const SETTLE_MS = 5000;
/** A top-level note has no thread to read, so the sweeps have to bring it. */
const SWEPT_WITHIN_MS = 60_000;
const CLOCK_SKEW_MS = 5 * 60_000;

type Placed = Post & { channel: string };

export async function readThread(
  { backend }: PersonalContext,
  channel: string,
  threadTs: string,
): Promise<ThreadMessage[]> {
  const args = { channel, thread_ts: threadTs, limit: THREAD_MESSAGES };
  return (await backend().call(READ_THREAD, args, threadResult)).messages;
}

/** Within a thread, no post overtakes another. */
export async function postAll(context: PersonalContext): Promise<void> {
  const held = new Set<string>();
  for (const post of placed(context)) {
    const thread = `${post.channel} ${post.threadTs}`;
    if (!held.has(thread) && context.outbox.has(post.id) && Date.now() >= (post.retryAt ?? 0))
      await attempt(context, post);
    if (context.outbox.has(post.id)) held.add(thread);
  }
}

/** If this message is a post whose result was lost, records its ts and finishes that post. */
export function recogniseEcho(
  context: PersonalContext,
  channel: string,
  threadTs: string,
  message: ThreadMessage,
): boolean {
  if (!message.is_self || context.messages.authorOf(channel, message.ts)) return false;
  const post = placed(context).find(
    (each) =>
      each.as === 'message' &&
      each.triedAt !== undefined &&
      each.channel === channel &&
      (each.threadTs ?? message.ts) === threadTs &&
      isAfter(message.ts, tsAt(each.triedAt - CLOCK_SKEW_MS)) &&
      isCopyOf(each.text, message.text),
  );
  if (post) finish(context, post, message.ts);
  return post !== undefined;
}

function placed(context: PersonalContext): Placed[] {
  const selfDm = context.state.get('selfDm');
  return context.outbox
    .all()
    .flatMap(({ channel = selfDm, ...post }) => (channel ? [{ ...post, channel }] : []));
}

async function attempt(context: PersonalContext, post: Placed): Promise<void> {
  const { outbox, backend } = context;
  const { id, channel, threadTs, text, failures = 0 } = post;
  const retryAt = (): number => Date.now() + (threadTs ? SETTLE_MS * 2 ** failures : SWEPT_WITHIN_MS);
  let handedOver = false;
  try {
    if (!(await stillWanted(context, post))) return;
    if (failures >= MOST_FAILURES)
      return giveUp(context, post, `The backend failed ${failures} times to post it.`);

    outbox.update(id, { triedAt: post.triedAt ?? Date.now(), retryAt: retryAt() });
    handedOver = true;
    const args = { channel, thread_ts: threadTs, text };
    const sent = post.as === 'message' ? await backend().call(SEND, args, sendResult) : undefined;
    if (post.as === 'draft') await backend().call(DRAFT, args, z.unknown());
    finish(context, post, sent?.ts);
  } catch (error) {
    if (!handedOver && !(error instanceof ToolFailed)) throw error;
    recordSent(context, post, { error: messageOf(error) });
    outbox.update(id, { failures: failures + 1, retryAt: retryAt() });
    if (!(error instanceof ToolFailed)) throw error;
    if (failures >= MOST_FAILURES - 1) giveUp(context, post, error.message);
  }
}

/** Reads the thread, where the post may be already, or where the user may have answered. */
async function stillWanted(context: PersonalContext, post: Placed): Promise<boolean> {
  const { deliveries, messages, outbox, personal } = context;
  const { channel, threadTs } = post;
  const delivery = post.answers ? deliveries.get(post.answers) : undefined;
  if (post.as === 'draft' || !threadTs || !(post.triedAt || delivery)) return true;

  for (const message of await readThread(context, channel, threadTs)) {
    if (!delivery || isAfter(message.ts, delivery.ts)) {
      const isNew =
        !recogniseEcho(context, channel, threadTs, message) && !messages.authorOf(channel, message.ts);
      if (delivery && isNew && message.is_self) messages.record(channel, message.ts, threadTs, 'user');
    }
  }
  if (!outbox.has(post.id)) return false;
  if (!delivery?.automatic) return true;

  if (messages.userAnswered(delivery)) withdraw(context, delivery, 'yielded', 'You answered first.');
  else if (modeNow(delivery, personal()) !== delivery.mode) {
    withdraw(context, delivery, 'ignored', 'The response mode was changed before it was sent.');
  }
  return outbox.has(post.id);
}

function finish(context: PersonalContext, post: Placed, ts?: string): void {
  const { db, outbox, messages, deliveries } = context;
  db.transaction(() => {
    outbox.remove(post.id);
    if (ts) messages.record(post.channel, ts, post.threadTs ?? ts, 'hero');
    recordSent(context, post, { ts });
    if (!post.answers || outbox.all().some(({ answers }) => answers === post.answers)) return;
    const status = post.as === 'draft' ? 'drafted' : 'sent';
    deliveries.settle(post.answers, status, deliveries.get(post.answers)?.why);
  });
}

function giveUp(context: PersonalContext, post: Placed, why: string): void {
  context.log.warn(`Gave up on a personal post to ${post.channel}: ${why}`);
  const delivery = post.answers ? context.deliveries.get(post.answers) : undefined;
  if (delivery) withdraw(context, delivery, 'failed', why);
  else context.outbox.remove(post.id);
}

function withdraw(context: PersonalContext, { traceId }: Delivery, status: Settled, why: string): void {
  context.db.transaction(() => {
    context.outbox.removeAnswersTo(traceId);
    context.deliveries.settle(traceId, status, why);
  });
}

function recordSent(context: PersonalContext, post: Placed, result: { ts?: string; error?: string }): void {
  const method = post.as === 'draft' ? DRAFT : SEND;
  const event = { kind: 'slack.sent', method, channel: post.channel, ...result } as const;
  audit(context, undefined, event, { actor: HERO, traceId: post.answers });
}
