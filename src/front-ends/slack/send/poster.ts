import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { failureOf, isNoThread, mayHaveWorked } from '../api.js';
import { countThatMerge } from '../render/blocks.js';
import { type Attempt, type Part, URGENCY } from './outbox.js';
import {
  attachWhatWasCut,
  type Job,
  messagesIn,
  onRejected,
  readMethod,
  type ThreadClient,
  wordingOf,
} from './thread-client.js';
import { discardSnapshot, Uploader } from './uploader.js';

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

/** Adds parts to the end of a thread, in order and once. */
export class Poster {
  private readonly uploader = new Uploader();
  private readonly known = new Map<string, AttemptStatus>();

  next(client: ThreadClient): Job | undefined {
    const { id, threadTs } = client.session;
    const [first, second] = client.outbox.waiting(id, 'post', 2);
    if (!first) return undefined;
    const job = {
      // What is urgent cannot overtake, so it hurries along whatever is ahead of it.
      urgency: client.outbox.topUrgency(id, 'post') ?? first.urgency,
      since: first.since,
      dueAt: second && !second.open ? 0 : Math.min(first.dueAt, second?.dueAt ?? Infinity),
    };

    const { attempt, content } = first;
    const known = attempt && this.known.get(attempt.tag);
    if (attempt && (!known?.missing || content.type === 'removed')) {
      const dueAt = known?.looked ? attempt.at + SETTLE_MS : 0;
      return {
        ...job,
        dueAt,
        method: readMethod(threadTs),
        run: () => this.guard(client, this.lookUp(client, attempt)),
      };
    }
    if (content.type !== 'file') {
      return { ...job, method: 'chat.postMessage', run: () => this.guard(client, this.post(client)) };
    }
    if (this.uploader.busy)
      return { ...job, method: 'files.getUploadURLExternal', dueAt: Date.now() + 250, run: async () => {} };
    const run = (): Promise<void> => {
      if (attempt) this.known.delete(attempt.tag);
      return this.guard(client, this.uploader.upload(client, first, content));
    };
    return { ...job, method: 'files.getUploadURLExternal', run };
  }

  private async guard(client: ThreadClient, work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      client.signal.throwIfAborted();
      if (!client.session.threadTs || !isNoThread(failureOf(error))) throw error;
      client.noteDeleted();
    }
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
    const mayDuplicate = earlier !== undefined && !this.known.get(tag)?.ended;
    const after = client.session.lastTs;
    this.known.delete(tag);
    client.context.db.transaction(() => {
      for (const part of batch) {
        const hash = part.attempt && part.attempt.hash !== part.hash ? UNKNOWN_HASH : part.hash;
        client.outbox.amend(part, { attempt: { tag, at: Date.now(), hash } });
      }
    });

    const args = {
      channel: client.channel,
      thread_ts: client.session.threadTs,
      ...wordingOf(batch),
      metadata: client.metadata(tag, batch),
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
      if (failure.kind === 'lost') this.known.set(tag, { ended: !mayDuplicate });
      if (mayHaveWorked(failure)) throw error;
      for (const part of batch) client.outbox.amend(part, { attempt: mayDuplicate ? earlier : undefined });
      if (failure.kind !== 'rejected' || isNoThread(failure) || !onRejected(client, batch, failure))
        throw error;
    }

    const stray = client.session.threadTs ? straySchema.safeParse(answer).data : undefined;
    if (stray && (await client.threadIsGone())) {
      client.noteDeleted();
      await client.change('chat.delete', { channel: client.channel, ts: stray.ts }, batch);
    }
  }

  private async lookUp(client: ThreadClient, { tag, at }: Attempt): Promise<void> {
    const known = this.known.get(tag);
    const settled = known?.ended || known?.looked || Date.now() >= at + SETTLE_MS;
    const after = client.session.lastTs;
    const [ts, duplicate] = await client.find(tag, {
      threadTs: client.session.threadTs,
      after,
      sentAt: at,
    });
    const batch = this.batch(client);
    const type = batch[0]?.content.type;
    if (ts) {
      this.known.delete(tag);
      client.context.db.transaction(() => {
        client.record(type === 'file' ? 'files.completeUploadExternal' : 'chat.postMessage', batch, { ts });
        this.arrived(client, batch, ts, (part) => part.attempt?.hash ?? part.hash);
        if (duplicate) watchForDuplicate(client, { tag, keep: ts, after });
      });
      for (const part of batch) discardSnapshot(client, part);
    } else if (settled && type === 'removed') {
      this.known.delete(tag);
      for (const part of batch) client.outbox.amend(part, { attempt: undefined });
    } else {
      this.known.set(tag, { ...known, looked: true, missing: settled });
    }
  }

  private arrived(client: ThreadClient, batch: Part[], ts: string, shown: (part: Part) => string): void {
    for (const part of batch) client.outbox.delivered(part, shown(part), ts);
    attachWhatWasCut(client, batch);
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
