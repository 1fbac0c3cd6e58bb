import { randomUUID } from 'node:crypto';
import type { Rendered } from '../render/blocks.js';
import { merge } from '../render/load.js';
import { asBareText, asPlainBlocks, textOf } from '../render/plain-text.js';
import type { Link } from './link.js';
import { type Part, URGENCY } from './parts.js';

/** After this many rejections a message goes with no blocks at all. */
const BARE = 2;

export function messagesIn(parts: Part[]): Rendered[] {
  return parts.flatMap(({ content }) => (content.type === 'message' ? [content] : []));
}

/** The arguments that say what `parts` say, more plainly for each time that Slack has rejected them. */
export function wordingOf(parts: Part[]): Record<string, unknown> {
  const message = merge(messagesIn(parts));
  const rejections = parts[0]?.rejections ?? 0;
  const { text, blocks } =
    rejections === 0 ? message : rejections < BARE ? asPlainBlocks(message) : asBareText(message);
  // An edit that names no blocks would keep the old ones.
  return {
    text,
    blocks: blocks.length > 0 || parts[0]?.ts ? blocks : undefined,
    parse: 'none',
    link_names: false,
  };
}

/** Has `parts` tried again in a plainer form. When there is none, they are given up, and this returns false. */
export function onRejected(link: Link, parts: Part[]): boolean {
  const rejections = (parts[0]?.rejections ?? 0) + 1;
  for (const part of parts) {
    // Without its root a thread has nowhere to go, so that is never given up.
    if (rejections <= BARE || !link.session.threadTs) link.parts.amend(part, { rejections });
    else link.parts.delivered(part, part.hash, part.ts);
  }
  return rejections <= BARE;
}

/** Call it when `parts` have been sent. */
export function attachWhatWasCut(link: Link, parts: Part[]): void {
  const [first] = parts;
  if (!first || first.open || (first.rejections ?? 0) < BARE) return;
  const message = merge(messagesIn(parts));
  if (!asBareText(message).cut) return;
  const content = {
    type: 'file' as const,
    name: 'message.txt',
    title: 'The whole message',
    source: textOf(message.blocks),
  };
  link.parts.wish(link.session.id, randomUUID(), { content, urgency: URGENCY.final, trail: first.trail });
}
