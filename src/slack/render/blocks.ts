import type { types } from '@slack/bolt';
import { oneLine } from '../../domain/text.js';
import { escapeText } from './text.js';

export type Block = types.KnownBlock;

/** A Slack message. `text` is what a notification shows. */
export interface Rendered {
  text: string;
  blocks: Block[];
}

/** Verbatim text in one message: about a screenful, and well inside every limit that Slack has. */
export const PAGE_CHARS = 3500;

const SUMMARY_CHARS = 150;

export function summary(text: string): string {
  return escapeText(oneLine(text.slice(0, 2000), SUMMARY_CHARS)) || '…';
}

export function plain(text: string): types.PlainTextElement {
  return { type: 'plain_text', text: text || ' ', emoji: false };
}

/** Slack parses nothing inside rich text, so this needs no escaping and cannot be broken out of. */
export function code(text: string): Block {
  const elements = [{ type: 'text' as const, text: text.replace(/\n$/, '') || ' ' }];
  return { type: 'rich_text', elements: [{ type: 'rich_text_preformatted', elements }] };
}

export function quote(text: string): Block {
  const elements = [{ type: 'text' as const, text: text || ' ' }];
  return { type: 'rich_text', elements: [{ type: 'rich_text_quote', elements }] };
}

/** Plain text in which `backticks` mark code. Nothing else in it has a meaning. */
export function words(text: string): Block {
  const elements = text
    .split(/`([^`\n]+)`/)
    .map((piece, index) => ({
      type: 'text' as const,
      text: piece,
      ...(index % 2 ? { style: { code: true } } : {}),
    }))
    .filter((element) => element.text !== '');
  if (elements.length === 0) elements.push({ type: 'text', text: ' ' });
  return { type: 'rich_text', elements: [{ type: 'rich_text_section', elements }] };
}

/** `mrkdwn` is Hero's own markup: escape whatever else goes into it. */
export function section(mrkdwn: string): Block {
  return { type: 'section', text: { type: 'mrkdwn', text: mrkdwn, verbatim: true } };
}

/** Small grey text. See `section`. */
export function aside(mrkdwn: string): Block {
  return { type: 'context', elements: [{ type: 'mrkdwn', text: mrkdwn, verbatim: true }] };
}

/** Small grey text in which nothing has a meaning. */
export function plainAside(text: string): Block {
  return { type: 'context', elements: [plain(text)] };
}
