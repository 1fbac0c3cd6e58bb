import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { countThatMerge } from '../render/load.js';
import { failureOf, isNoThread, mayHaveWorked } from './failure.js';
import { type Job, type Link, readMethod } from './link.js';
import { type Attempt, type Part, URGENCY } from './parts.js';
import { discardSnapshot, Uploader } from './uploader.js';
import { attachWhatWasCut, messagesIn, onRejected, wordingOf } from './wording.js';

/** A message holds fewer blocks than this, and so fewer parts. */
const MOST_PARTS = 50;

/** A post that nobody saw the end of gets this long to show up, before it is sent again. */
const SETTLE_MS = 3000;

/** When to look whether such a post has arrived after all. */
const TWIN_CHECKS_MS = [5000, 60_000];

/** Slack puts a reply to a deleted thread in the channel, and only the missing `thread_ts` shows it. */
const straySchema = z.object({ ts: z.string(), message: z.object({ thread_ts: z.never().optional() }) });

/** Two tries said different things, and either may be the one that arrived. */
const UNKNOWN_HASH = '';

/** What this process has learned of an attempt. With none of these, it may still be on its way. */
type Knowledge = { ended?: boolean; missing?: boolean; looked?: boolean };

/** Adds parts to the end of a thread, in order and once. */
export class Poster {
  private readonly uploader = new Uploader();
  private readonly known = new Map<string, Knowledge>();

  next(link: Link): Job | undefined {
    const { id, threadTs } = link.session;
    const [first, second] = link.parts.waiting(id, 'post', 2);
    if (!first) return undefined;
    const job = {
      // What is urgent cannot overtake, so it hurries along whatever is ahead of it.
      urgency: link.parts.topUrgency(id, 'post') ?? first.urgency,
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
        run: () => this.guard(link, this.lookUp(link, attempt)),
      };
    }
    if (content.type !== 'file') {
      return { ...job, method: 'chat.postMessage', run: () => this.guard(link, this.post(link)) };
    }
    if (this.uploader.busy)
      return { ...job, method: 'files.getUploadURLExternal', dueAt: Date.now() + 250, run: async () => {} };
    const run = (): Promise<void> => {
      if (attempt) this.known.delete(attempt.tag);
      return this.guard(link, this.uploader.upload(link, first, content));
    };
    return { ...job, method: 'files.getUploadURLExternal', run };
  }

  private async guard(link: Link, work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      link.signal.throwIfAborted();
      if (!link.session.threadTs || !isNoThread(failureOf(error))) throw error;
      link.mark({ deleted: true });
    }
  }

  /** The parts of the next message. Those that may be in Slack as one stay together. */
  private batch(link: Link): Part[] {
    const waiting = link.parts.waiting(link.session.id, 'post', MOST_PARTS);
    const [first] = waiting;
    if (first?.attempt) return waiting.filter(({ attempt }) => attempt?.tag === first.attempt?.tag);
    const alone = waiting.findIndex(
      ({ open, rejections, content }) => open || rejections || content.type !== 'message',
    );
    const mergeable = waiting.slice(0, alone === -1 ? undefined : Math.max(1, alone));
    return mergeable.slice(0, countThatMerge(messagesIn(mergeable)));
  }

  private async post(link: Link): Promise<void> {
    const batch = this.batch(link);
    const earlier = batch[0]?.attempt;
    const tag = earlier?.tag ?? randomUUID();
    const mayTwin = earlier !== undefined && !this.known.get(tag)?.ended;
    const after = link.marks.lastTs;
    this.known.delete(tag);
    link.store.transaction(() => {
      for (const part of batch) {
        const hash = part.attempt && part.attempt.hash !== part.hash ? UNKNOWN_HASH : part.hash;
        link.parts.amend(part, { attempt: { tag, at: Date.now(), hash } });
      }
    });

    const args = {
      channel: link.channel,
      thread_ts: link.session.threadTs,
      ...wordingOf(batch),
      metadata: link.metadata(tag, batch),
      unfurl_links: false,
      unfurl_media: false,
    };
    let answer: object | undefined;
    try {
      answer = await link.change('chat.postMessage', args, batch, (ts) => {
        if (!ts) throw new Error('Slack accepted a post and gave no ts');
        this.arrived(link, batch, ts, ({ hash }) => hash);
        if (mayTwin) watchForTwin(link, { tag, keep: ts, after });
      });
    } catch (error) {
      link.signal.throwIfAborted();
      const failure = failureOf(error);
      if (failure.kind === 'lost') this.known.set(tag, { ended: !mayTwin });
      if (mayHaveWorked(failure)) throw error;
      for (const part of batch) link.parts.amend(part, { attempt: mayTwin ? earlier : undefined });
      if (failure.kind !== 'rejected' || isNoThread(failure) || !onRejected(link, batch, failure))
        throw error;
    }

    const stray = link.session.threadTs ? straySchema.safeParse(answer).data : undefined;
    if (stray && (await link.threadIsGone())) {
      link.mark({ deleted: true });
      await link.change('chat.delete', { channel: link.channel, ts: stray.ts }, batch);
    }
  }

  private async lookUp(link: Link, { tag, at }: Attempt): Promise<void> {
    const known = this.known.get(tag);
    const settled = known?.ended || known?.looked || Date.now() >= at + SETTLE_MS;
    const after = link.marks.lastTs;
    const [ts, twin] = await link.find(tag, {
      threadTs: link.session.threadTs,
      after,
      sentAt: at,
    });
    const batch = this.batch(link);
    const type = batch[0]?.content.type;
    if (ts) {
      this.known.delete(tag);
      link.store.transaction(() => {
        link.record(type === 'file' ? 'files.completeUploadExternal' : 'chat.postMessage', batch, { ts });
        this.arrived(link, batch, ts, (part) => part.attempt?.hash ?? part.hash);
        if (twin) watchForTwin(link, { tag, keep: ts, after });
      });
      for (const part of batch) discardSnapshot(link, part);
    } else if (settled && type === 'removed') {
      this.known.delete(tag);
      for (const part of batch) link.parts.amend(part, { attempt: undefined });
    } else {
      this.known.set(tag, { ...known, looked: true, missing: settled });
    }
  }

  private arrived(link: Link, batch: Part[], ts: string, shown: (part: Part) => string): void {
    for (const part of batch) link.parts.delivered(part, shown(part), ts);
    attachWhatWasCut(link, batch);
    if (link.session.threadTs) link.mark({ lastTs: ts });
    else link.store.sessions.update(link.session.id, { threadTs: ts });
  }
}

function watchForTwin(link: Link, twin: { tag: string; keep: string; after?: string }): void {
  for (const graceMs of TWIN_CHECKS_MS) {
    const content = { type: 'twin' as const, ...twin };
    link.parts.wish(link.session.id, randomUUID(), { content, graceMs, urgency: URGENCY.tidying });
  }
}
