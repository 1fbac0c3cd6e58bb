import { failureOf } from './failure.js';
import { type Job, type Link, readMethod } from './link.js';
import type { Content, Part } from './parts.js';
import { mostPressing } from './turn-taking.js';

const CANDIDATES = 20;

/** Reactions and tidying up. If Slack refuses one, the thread does without it. */
export function nextAside(link: Link): Job | undefined {
  const part = mostPressing(link.parts.waiting(link.session.id, 'aside', CANDIDATES));
  if (!part) return undefined;
  const { content, urgency, since, dueAt } = part;
  const run = async (): Promise<void> => {
    try {
      if (content.type === 'twin') await deleteTwins(link, part, content);
      if (content.type === 'reaction') {
        const args = { channel: content.to.channel, timestamp: content.to.ts, name: content.name };
        await link.change('reactions.add', args, [part]);
      }
    } catch (error) {
      link.signal.throwIfAborted();
      const failure = failureOf(error);
      if (failure.kind !== 'rejected' && failure.error !== 'missing_scope') throw error;
    }
    link.parts.delivered(part, part.hash);
  };
  const method = content.type === 'twin' ? readMethod(link.session.threadTs) : 'reactions.add';
  return { method, urgency, since, dueAt, run };
}

async function deleteTwins(
  link: Link,
  part: Part,
  { tag, keep, after }: Extract<Content, { type: 'twin' }>,
): Promise<void> {
  const threadTs = link.session.threadTs === keep ? undefined : link.session.threadTs;
  for (const ts of await link.find(tag, { threadTs, after, sentAt: part.since })) {
    if (ts !== keep) await link.change('chat.delete', { channel: link.channel, ts }, [part]);
  }
}
