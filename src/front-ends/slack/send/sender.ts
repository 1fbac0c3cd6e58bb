import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { msUntil } from '../../../domain/async.js';
import type { SessionId } from '../../../domain/session.js';
import { type Failure, failureOf, isNoThread, mayHaveWorked } from '../api.js';
import { answersFor, metadataOf } from '../metadata.js';
import { countThatMerge } from '../render/blocks.js';
import { type Attempt, type Content, LANES, type Lane, type Part, URGENCY } from './outbox.js';
import { Reactions, reactionDueAt } from './reactions.js';
import {
  attachWhatWasCut,
  messagesIn,
  onEditRejected,
  onPostRejected,
  readMethod,
  type SendContext,
  ThreadClient,
  wordingOf,
} from './thread-client.js';
import { discardSnapshot, MOST_UPLOADS, upload } from './uploader.js';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
const LONGEST_BARRED_RETRY_MS = 60_000;

/** One thread's live edits are at least this far apart. */
const LIVE_EDIT_MS = 800;

/** Calls that all else leaves in a budget, so that an approval or an answer need not wait. */
const SPARE_CALLS = 1;
const NOT_EDITABLE = /^(message_not_found|cant_update_message|edit_window_closed)$/;
const CANDIDATES = 20;

/** Each level of urgency is worth this much waiting, so the urgent goes first and nothing waits for ever. */
const LEVEL_MS = 20_000;
/** No part and no retry is put off for longer. */
const LONGEST_WAIT_MS = 61_000;

/** A message holds fewer blocks than this, and so fewer parts. */
const MOST_PARTS = 50;

/** A post that nobody saw the end of gets this long to show up, before it is sent again. */
const SETTLE_MS = 3000;

/** When to look whether such a post has arrived after all. */
const DUPLICATE_CHECKS_MS = [5000, 60_000];
/** Two tries said different things, and either may be the one that arrived. */
const UNKNOWN_HASH = '';

/** Slack puts a reply to a deleted thread in the channel, and only the missing `thread_ts` shows it. */
const straySchema = z.object({ ts: z.string(), message: z.object({ thread_ts: z.never().optional() }) });

/** What this process has learned of an attempt. With none of these, it may still be on its way. */
type AttemptStatus = { ended?: boolean; missing?: boolean; looked?: boolean };

/** The next thing to do in one lane of one thread. */
interface Job extends Pick<Part, 'urgency' | 'since' | 'dueAt'> {
  /** Its first call, whose budget it waits for. */
  method: string;
  /** The calls that it leaves in that budget, if its urgency does not decide. */
  spare?: number;
  run(): Promise<void>;
}

interface LaneState {
  busy?: boolean;
  servedAt: number;
  retryAt: number;
  failures: number;
  failure?: Failure;
}

type Lanes = Record<Lane, LaneState>;

/** Brings Slack up to date with the parts: one call at a time in each lane of each thread, the most pressing first. */
export class Sender {
  private readonly threads = new Map<SessionId, Lanes>();
  private readonly waiting = new Set<SessionId>();
  private readonly reactions = new Reactions();
  private readonly poster = new Poster(this.reactions);
  private timer?: NodeJS.Timeout;
  private waking = false;

  constructor(private readonly context: SendContext) {
    context.signal.addEventListener('abort', () => clearTimeout(this.timer));
  }

  /** May be called inside a transaction: nothing is read until it has ended. */
  wake(sessionId: SessionId): void {
    this.waiting.add(sessionId);
    if (this.waking) return;
    this.waking = true;
    queueMicrotask(() => {
      this.waking = false;
      this.tick();
    });
  }

  /** The latest failure of each thread that is still behind. */
  failures(): Map<SessionId, Failure> {
    const failures = new Map<SessionId, Failure>();
    for (const [sessionId, lanes] of this.threads) {
      const failure = lanes.post.failure ?? lanes.edit.failure ?? lanes.aside.failure;
      if (failure && this.waiting.has(sessionId)) failures.set(sessionId, failure);
    }
    return failures;
  }

  private tick(): void {
    if (this.context.signal.aborted) return;
    clearTimeout(this.timer);
    let sleepMs = LONGEST_RETRY_MS;
    try {
      sleepMs = this.startJobs();
    } catch (error) {
      this.context.log.error({ err: error }, 'Cannot read what waits for Slack');
    }
    if (sleepMs < Infinity) this.timer = setTimeout(() => this.tick(), sleepMs);
  }

  /** Returns how long it is until another job can start. */
  private startJobs(): number {
    const candidates = [...this.waiting].flatMap((sessionId) => this.jobsOf(sessionId));
    candidates.sort((a, b) => rankOf(a.job, a.state.servedAt) - rankOf(b.job, b.state.servedAt));
    let sleepMs = Infinity;
    for (const { client, lane, state, job } of candidates) {
      const live = job.urgency >= URGENCY.live;
      const pacedAt = live && lane === 'edit' ? state.servedAt + LIVE_EDIT_MS : 0;
      const spare = job.spare ?? (job.urgency > URGENCY.answer ? SPARE_CALLS : 0);
      const waitMs = Math.max(
        ...[job.dueAt, state.retryAt, pacedAt].map((time) => msUntil(time, LONGEST_WAIT_MS)),
        client.api.budgets.wait(job.method, client.channel, spare),
      );
      if (waitMs > 0) sleepMs = Math.min(sleepMs, waitMs);
      else void this.run(client, state, job);
    }
    return sleepMs;
  }

  private jobsOf(sessionId: SessionId): { client: ThreadClient; lane: Lane; state: LaneState; job: Job }[] {
    const session = this.context.tables.sessions.get(sessionId);
    const client = session && new ThreadClient(this.context, session);
    const lanes = this.lanesOf(sessionId);
    const abandoned =
      session?.state === 'archived' && LANES.some((lane) => lanes[lane].failure?.kind === 'barred');
    if (!client || client.session.deleted || abandoned) {
      this.context.outbox.deleteAll(sessionId);
      this.waiting.delete(sessionId);
      return [];
    }

    const jobs = LANES.flatMap((lane) => {
      const state = lanes[lane];
      if (state.busy) return [];
      const job = this.nextJob(client, lane);
      if (!job) state.failure = undefined;
      return job ? [{ client, lane, state, job }] : [];
    });
    if (jobs.length === 0 && !LANES.some((lane) => lanes[lane].busy)) {
      this.waiting.delete(sessionId);
      if (client.session.endedAt) this.threads.delete(sessionId);
    }
    return jobs;
  }

  private nextJob(client: ThreadClient, lane: Lane): Job | undefined {
    if (lane === 'post') return this.poster.next(client);
    return lane === 'edit' ? nextEdit(client) : nextAside(client, this.reactions);
  }

  private lanesOf(sessionId: SessionId): Lanes {
    const fresh = (): LaneState => ({ servedAt: 0, retryAt: 0, failures: 0 });
    const lanes = this.threads.get(sessionId) ?? { post: fresh(), edit: fresh(), aside: fresh() };
    this.threads.set(sessionId, lanes);
    return lanes;
  }

  private async run(client: ThreadClient, state: LaneState, job: Job): Promise<void> {
    state.busy = true;
    try {
      await job.run();
      // A look-up that works says nothing of the post that failed before it.
      if (!job.method.startsWith('conversations.')) Object.assign(state, { failures: 0, failure: undefined });
    } catch (error) {
      if (client.signal.aborted) return;
      await this.onFailure(client, state, job, failureOf(error));
    }
    state.servedAt = Date.now();
    state.busy = false;
    this.wake(client.session.id);
  }

  private async onFailure(client: ThreadClient, state: LaneState, job: Job, failure: Failure): Promise<void> {
    if (state.failure?.error !== failure.error) {
      this.context.log.warn(
        { sessionId: client.session.id, method: job.method, error: failure.error },
        'A Slack call failed',
      );
    }
    state.failure = failure;
    if (failure.kind === 'limited') return;
    const longest = failure.kind === 'barred' ? LONGEST_BARRED_RETRY_MS : LONGEST_RETRY_MS;
    state.retryAt = Date.now() + Math.min(longest, FIRST_RETRY_MS * 2 ** state.failures);
    state.failures += 1;
    if (failure.error !== 'not_in_channel') return;
    // Only a public channel can be joined. For any other, the failure above stands and says what to do.
    await client.change('conversations.join', { channel: client.channel }, []).catch(() => {});
  }
}

/** Lower goes first. Waiting counts from when the lane was last served, so a long queue earns no extra turns. */
function rankOf({ urgency, since }: Job | Part, servedAt = 0): number {
  return Math.max(since, servedAt) + urgency * LEVEL_MS;
}

/** The best ranked of the lane's parts that are due, else the next to be due. */
function mostPressing({ outbox, session }: ThreadClient, lane: Lane): Part | undefined {
  const wait = ({ dueAt }: Part): number => msUntil(dueAt, LONGEST_WAIT_MS);
  return outbox
    .waiting(session.id, lane, CANDIDATES)
    .sort((a, b) => wait(a) - wait(b) || rankOf(a) - rankOf(b))[0];
}

/** Edits are safe to repeat, so they need no look-up. */
function nextEdit(client: ThreadClient): Job | undefined {
  const part = mostPressing(client, 'edit');
  if (!part) return undefined;
  const method = part.content.type === 'removed' ? 'chat.delete' : 'chat.update';
  return { ...part, method, run: () => edit(client, method, part) };
}

async function edit(client: ThreadClient, method: string, part: Part): Promise<void> {
  const removing = part.content.type === 'removed';
  const args = { channel: client.channel, ts: part.ts, ...(removing ? {} : wordingOf([part])) };
  const done = (): void => client.outbox.delivered(part, part.hash, removing ? undefined : part.ts);
  // If the answer is lost, Slack may show either version.
  client.outbox.amend(part, { shown: undefined });
  try {
    await client.change(method, args, [part], () => {
      done();
      attachWhatWasCut(client, [part]);
    });
  } catch (error) {
    client.signal.throwIfAborted();
    const failure = failureOf(error);
    if (failure.kind !== 'rejected') throw error;
    if (removing) done();
    else if (NOT_EDITABLE.test(failure.error)) await postAgain(client, part);
    else onEditRejected(client, part, failure);
  }
}

async function postAgain(client: ThreadClient, part: Part): Promise<void> {
  if (await client.threadIsGone()) client.noteDeleted();
  else client.outbox.amend(part, { ts: undefined, shown: undefined });
}

/** Reactions and tidying up. If Slack refuses one, the thread does without it. */
function nextAside(client: ThreadClient, reactions: Reactions): Job | undefined {
  let part = mostPressing(client, 'aside');
  for (; part && reactions.isNeedless(part, client.api.budgets); part = mostPressing(client, 'aside'))
    client.outbox.delete(part.sessionId, part.key);
  return part && asideJob(client, part);
}

function asideJob(client: ThreadClient, part: Part): Job {
  const { content } = part;
  const run = async (): Promise<void> => {
    try {
      if (content.type === 'duplicate') await deleteDuplicates(client, part, content);
      if (content.type === 'reaction') {
        const args = { channel: content.to.channel, timestamp: content.to.ts, name: content.name };
        await client.change('reactions.add', args, [part]);
      }
    } catch (error) {
      client.signal.throwIfAborted();
      const failure = failureOf(error);
      if (failure.kind !== 'rejected' && failure.error !== 'missing_scope') throw error;
    }
    client.outbox.delivered(part, part.hash);
  };
  if (content.type === 'duplicate') return { ...part, method: readMethod(client.session.threadTs), run };
  return { ...part, method: 'reactions.add', dueAt: reactionDueAt(part, client.api.budgets), spare: 0, run };
}

async function deleteDuplicates(
  client: ThreadClient,
  part: Part,
  { tag, keep, after }: Extract<Content, { type: 'duplicate' }>,
): Promise<void> {
  const threadTs = client.session.threadTs === keep ? undefined : client.session.threadTs;
  for (const ts of await client.find(tag, { threadTs, after, sentAt: part.since })) {
    if (ts !== keep) await client.change('chat.delete', { channel: client.channel, ts }, [part]);
  }
}

/** Adds parts to the end of a thread, in order and once. */
class Poster {
  private readonly attempts = new Map<string, AttemptStatus>();
  private uploads = 0;

  constructor(private readonly reactions: Reactions) {}

  next(client: ThreadClient): Job | undefined {
    const { id, threadTs } = client.session;
    const [first, second] = client.outbox.waiting(id, 'post', 2);
    if (!first) return undefined;
    // What is urgent cannot overtake, so it hurries along whatever is ahead of it.
    const urgency = client.outbox.topUrgency(id, 'post') ?? first.urgency;
    const job = (method: string, dueAt: number, work: () => Promise<void>): Job => ({
      method,
      urgency,
      since: first.since,
      dueAt,
      run: () =>
        work().catch((error: unknown) => {
          client.signal.throwIfAborted();
          if (!threadTs || !isNoThread(failureOf(error))) throw error;
          client.noteDeleted();
        }),
    });

    const { attempt, content } = first;
    const known = attempt && this.attempts.get(attempt.tag);
    if (attempt && (!known?.missing || content.type === 'removed')) {
      const lookAt = known?.looked ? attempt.at + SETTLE_MS : 0;
      return job(readMethod(threadTs), lookAt, () => this.lookUp(client, attempt));
    }
    const dueAt = second && !second.open ? 0 : Math.min(first.dueAt, second?.dueAt ?? Infinity);
    if (content.type !== 'file') return job('chat.postMessage', dueAt, () => this.post(client));
    if (this.uploads >= MOST_UPLOADS)
      return job('files.getUploadURLExternal', Date.now() + 250, async () => {});
    return job('files.getUploadURLExternal', dueAt, () => {
      if (attempt) this.attempts.delete(attempt.tag);
      this.uploads += 1;
      return upload(client, first, content).finally(() => this.uploads--);
    });
  }

  /** The parts of the next message. Those that may be in Slack as one stay together. */
  private batch(client: ThreadClient): Part[] {
    const waiting = client.outbox.waiting(client.session.id, 'post', MOST_PARTS);
    const [first] = waiting;
    if (first?.attempt) return waiting.filter(({ attempt }) => attempt?.tag === first.attempt?.tag);
    const alone = waiting.findIndex(
      ({ open, rejections, content }) => open || rejections || content.type !== 'message',
    );
    const mergeable = waiting.slice(0, alone === -1 ? undefined : Math.max(1, alone));
    return mergeable.slice(0, countThatMerge(messagesIn(mergeable)));
  }

  private async post(client: ThreadClient): Promise<void> {
    const batch = this.batch(client);
    const earlier = batch[0]?.attempt;
    const tag = earlier?.tag ?? randomUUID();
    const mayDuplicate = earlier !== undefined && !this.attempts.get(tag)?.ended;
    const after = client.session.lastTs;
    this.attempts.delete(tag);
    client.context.db.transaction(() => {
      for (const part of batch) {
        const hash = part.attempt && part.attempt.hash !== part.hash ? UNKNOWN_HASH : part.hash;
        client.outbox.amend(part, { attempt: { tag, at: Date.now(), hash } });
      }
    });

    const answers = answersFor(batch);
    const secrets = answersFor(batch.filter((part) => part.refusesSecret));
    const args = {
      channel: client.channel,
      thread_ts: client.session.threadTs,
      ...wordingOf(batch),
      metadata: metadataOf({ id: tag, session: client.session.id, answers, secrets }),
      unfurl_links: false,
      unfurl_media: false,
    };
    let answer: object | undefined;
    try {
      answer = await client.change('chat.postMessage', args, batch, (ts) => {
        if (!ts) throw new Error('Slack accepted a post and gave no ts');
        this.arrived(client, batch, ts, ({ hash }) => hash);
        if (mayDuplicate) watchForDuplicate(client, { tag, keep: ts, after });
      });
    } catch (error) {
      client.signal.throwIfAborted();
      const failure = failureOf(error);
      if (failure.kind === 'lost') this.attempts.set(tag, { ended: !mayDuplicate });
      if (mayHaveWorked(failure)) throw error;
      for (const part of batch)
        client.outbox.amend(part, { attempt: mayDuplicate ? part.attempt : undefined });
      if (failure.kind !== 'rejected' || isNoThread(failure) || !onPostRejected(client, batch, failure))
        throw error;
    }

    const stray = client.session.threadTs ? straySchema.safeParse(answer).data : undefined;
    if (stray && (await client.threadIsGone())) {
      client.noteDeleted();
      await client.change('chat.delete', { channel: client.channel, ts: stray.ts }, batch);
    }
  }

  private async lookUp(client: ThreadClient, { tag, at }: Attempt): Promise<void> {
    const known = this.attempts.get(tag);
    const settled = known?.ended || known?.looked || Date.now() >= at + SETTLE_MS;
    const { threadTs, lastTs: after } = client.session;
    const [ts, duplicate] = await client.find(tag, { threadTs, after, sentAt: at });
    const batch = this.batch(client);
    const type = batch[0]?.content.type;
    if (ts) {
      this.attempts.delete(tag);
      client.context.db.transaction(() => {
        client.record(type === 'file' ? 'files.completeUploadExternal' : 'chat.postMessage', batch, { ts });
        this.arrived(client, batch, ts, (part) => part.attempt?.hash ?? part.hash);
        if (duplicate) watchForDuplicate(client, { tag, keep: ts, after });
      });
      for (const part of batch) discardSnapshot(client, part);
    } else if (settled && type === 'removed') {
      this.attempts.delete(tag);
      for (const part of batch) client.outbox.amend(part, { attempt: undefined });
    } else {
      this.attempts.set(tag, { ...known, looked: true, missing: settled });
    }
  }

  private arrived(client: ThreadClient, batch: Part[], ts: string, shown: (part: Part) => string): void {
    for (const part of batch) client.outbox.delivered(part, shown(part), ts);
    attachWhatWasCut(client, batch);
    this.reactions.notePosted(batch);
    const { session } = client;
    client.context.tables.sessions.notePost(session, ts);
    if (!session.threadTs) client.report({ type: 'thread', sessionId: session.id, thread: { threadTs: ts } });
  }
}

function watchForDuplicate(
  client: ThreadClient,
  duplicate: { tag: string; keep: string; after?: string },
): void {
  for (const graceMs of DUPLICATE_CHECKS_MS) {
    const content = { type: 'duplicate' as const, ...duplicate };
    client.outbox.put(client.session.id, randomUUID(), { content, graceMs, urgency: URGENCY.tidying });
  }
}
