import { randomUUID } from 'node:crypto';
import type { Rendered } from '../render/blocks.js';
import { merge } from '../render/load.js';
import { asBareText, asPlainBlocks, textOf } from '../render/plain-text.js';
import type { Failure } from './failure.js';
import type { Link } from './link.js';
import { type Part, URGENCY } from './parts.js';

/** After this many rejections a message goes with no blocks at all. */
const BARE = 2;

const ABOUT_TEXT = /blocks|too_long|no_text|invalid_arguments/;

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

/**
 * Has `parts` tried again in a plainer form, and says whether there is one. If not, they wait for Slack to
 * change its mind, unless it is their text that it objects to.
 */
export function onRejected(link: Link, parts: Part[], { error }: Failure): boolean {
  const rejections = (parts[0]?.rejections ?? 0) + 1;
  const hopeless = rejections > BARE && ABOUT_TEXT.test(error) && link.session.threadTs;
  for (const part of parts) {
    if (hopeless) link.parts.delivered(part, part.hash, part.ts);
    else link.parts.amend(part, { rejections });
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
