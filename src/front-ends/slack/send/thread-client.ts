import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { audit, type Report } from '../../../api/engine.js';
import { HERO } from '../../../domain/actor.js';
import { HOUR_MS } from '../../../domain/time.js';
import { type Failure, failureOf, isNoThread, pagesOf, type SlackApi } from '../api.js';
import type { SlackContext } from '../context.js';
import { merge, type Rendered } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { asBareText, asPlainBlocks, hasRichText, textOf, withRichText } from '../render/plain-text.js';
import type { SlackSession } from '../tables.js';
import { CARD, type Outbox, type Part, URGENCY } from './outbox.js';

/** How far Slack's clock may be from this machine's. */
const CLOCK_SKEW_MS = HOUR_MS;
/** After this many rejections a message goes with no blocks at all. */
const BARE = 2;
const MOST_REPOSTS = 2;
const ABOUT_TEXT = /blocks|too_long|no_text|invalid_arguments/;

const pageSchema = z.object({
  messages: z.array(
    z.object({
      ts: z.string(),
      metadata: z.object({ event_payload: z.object({ id: z.unknown().optional() }).optional() }).optional(),
      files: z.array(z.object({ id: z.string() })).optional(),
    }),
  ),
});

export interface SendContext extends SlackContext {
  outbox: Outbox;
}

/** The way to one session's thread in Slack. */
export class ThreadClient {
  readonly api: SlackApi;
  readonly outbox: Outbox;
  readonly signal: AbortSignal;
  readonly channel: string;

  constructor(
    readonly context: SendContext,
    readonly session: SlackSession,
  ) {
    ({ api: this.api, outbox: this.outbox, signal: this.signal } = context);
    this.channel = session.channel;
  }

  noteDeleted(): void {
    this.context.tables.sessions.noteDeleted(this.session.id);
  }

  /** The engine goes on without a report that fails. */
  report(report: Report): void {
    const { engine, log } = this.context;
    engine.report(report).catch((err: unknown) => log.warn({ err }, 'Could not report to the engine'));
  }

  /** One attempt at a call that changes something. `then` is committed with the journal's record of it. */
  async change(
    method: string,
    args: Record<string, unknown>,
    parts: Part[],
    then?: (ts?: string) => void,
  ): Promise<object> {
    const target = z.string().safeParse(args.ts ?? args.timestamp).data;
    const result = await this.api.callNow(method, args).catch((error: unknown) => {
      this.signal.throwIfAborted();
      this.record(method, parts, { ts: target, error: failureOf(error).error });
      throw error;
    });
    this.signal.throwIfAborted();
    const ts = 'ts' in result && typeof result.ts === 'string' ? result.ts : target;
    this.context.db.transaction(() => {
      then?.(ts);
      this.record(method, parts, { ts });
    });
    return result;
  }

  /** Asks Slack. A root that is deleted while it has replies leaves its thread in use. */
  async threadIsGone(): Promise<boolean> {
    const args = { channel: this.channel, ts: this.session.threadTs, limit: 1 };
    const gone = await this.api.call('conversations.replies', args, this.signal).then(
      () => false,
      (error: unknown) => (isNoThread(failureOf(error)) ? true : Promise.reject(error)),
    );
    this.signal.throwIfAborted();
    return gone;
  }

  /** One entry for each trace id, so that every input of a merged message leads to it. */
  record(method: string, parts: Part[], outcome: { ts?: string; error?: string }): void {
    if (this.api.repeatsFailure(`${method} ${this.session.id}`, outcome.error)) return;
    const traceIds = new Set(parts.flatMap(({ traceId }) => traceId ?? []));
    for (const traceId of traceIds.size > 0 ? traceIds : [undefined]) {
      const event = { kind: 'slack.sent' as const, method, channel: this.channel, ...outcome };
      audit(this.context, this.session.id, event, { actor: HERO, traceId });
    }
  }

  /** The ts of each message that carries `tag`, in its metadata or as a file's id. */
  async find(tag: string, where: { threadTs?: string; after?: string; sentAt: number }): Promise<string[]> {
    const { threadTs, after, sentAt } = where;
    const found: string[] = [];
    const args = { channel: this.channel, ts: threadTs, oldest: after, include_all_metadata: true };
    for await (const { messages } of pagesOf(this, readMethod(threadTs), args, pageSchema)) {
      for (const { ts, metadata, files } of messages) {
        if (metadata?.event_payload?.id === tag || files?.some(({ id }) => id === tag)) found.push(ts);
      }
      // A channel's history comes newest first, and has no end worth reaching.
      if (!threadTs && Number(messages.at(-1)?.ts) * 1000 < sentAt - CLOCK_SKEW_MS) break;
    }
    return found;
  }
}

export function readMethod(threadTs?: string): string {
  return threadTs ? 'conversations.replies' : 'conversations.history';
}

export function messagesIn(parts: Part[]): Rendered[] {
  return parts.flatMap(({ content }) => (content.type === 'message' ? [content] : []));
}

/** The arguments that say what `parts` say, more plainly for each time that Slack has rejected them. */
export function wordingOf(parts: Part[]): Record<string, unknown> {
  const message = merge(messagesIn(parts));
  const rejections = parts[0]?.rejections ?? 0;
  const form = rejections === 0 ? message : rejections < BARE ? asPlainBlocks(message) : asBareText(message);
  const replacesRichText = parts[0]?.ts && (parts[0].hadRichText || hasRichText(message));
  const { text, blocks } = replacesRichText ? withRichText(form) : form;
  // An edit that names no blocks would keep the old ones.
  const sent = blocks.length > 0 || parts[0]?.ts ? blocks : undefined;
  return { text, blocks: sent, parse: 'none', link_names: false };
}

/**
 * Has the `parts` of a post tried again in a plainer form, or else as a file, and says whether there is such a way.
 * If Slack objects to something other than their text, they wait for it to change its mind.
 */
export function onPostRejected(client: ThreadClient, parts: Part[], { error }: Failure): boolean {
  const { outbox, session, context } = client;
  const rejections = (parts[0]?.rejections ?? 0) + 1;
  const isHopeless = rejections > BARE && ABOUT_TEXT.test(error) && session.threadTs !== undefined;
  for (const part of parts) {
    if (!isHopeless) outbox.amend(part, { rejections });
    else if (part.open) outbox.amend(part, { refused: part.hash });
    else if (part.isSubstitute) {
      context.log.error(
        { sessionId: session.id },
        `Slack took a message neither as text nor as a file: ${error}`,
      );
      outbox.delivered(part, part.hash);
    } else {
      const source = textOf(merge(messagesIn([part])).blocks) || ' ';
      const title = `A message that Slack refused (${error})`;
      outbox.amend(part, {
        isSubstitute: true,
        content: { type: 'file', name: 'message.txt', title, source },
      });
    }
  }
  return rejections <= BARE || isHopeless;
}

/**
 * What Slack will not edit is posted anew. A part that keeps changing would flood the thread that way, so after a few
 * times it waits for its last form. The card cannot move: it may be the thread's root.
 */
export function onEditRejected(client: ThreadClient, part: Part, { error }: Failure): void {
  const { outbox } = client;
  const { key, open, rejections = 0, reposts = 0, refused } = part;
  const triesPlainer = rejections < BARE && (key === CARD || (open && /invalid_blocks/.test(error)));
  if (triesPlainer) outbox.amend(part, { rejections: rejections + 1 });
  else if (key !== CARD && (!open || reposts < MOST_REPOSTS)) outbox.repost(part);
  else if (key !== CARD) outbox.amend(part, { refused: part.hash });
  else {
    outbox.amend(part, { shown: part.hash, refused: part.hash, rejections: undefined });
    const text = `⚠️ Slack refused to update this session's card (${error}), so it may be out of date. \`!status\` is not.`;
    const content = { type: 'message', ...renderNotice({ text }) } as const;
    if (!refused) outbox.put(part.sessionId, randomUUID(), { content, urgency: URGENCY.final });
  }
}

/** Call it when `parts` have been sent. */
export function attachWhatWasCut(client: ThreadClient, parts: Part[]): void {
  const [first] = parts;
  if (!first || first.open || (first.rejections ?? 0) < BARE) return;
  const message = merge(messagesIn(parts));
  if (!asBareText(message).cut) return;
  const source = textOf(message.blocks);
  const content = { type: 'file', name: 'message.txt', title: 'The whole message', source } as const;
  client.outbox.put(client.session.id, randomUUID(), {
    content,
    urgency: URGENCY.final,
    traceId: first.traceId,
  });
}
