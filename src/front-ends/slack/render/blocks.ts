import type { types } from '@slack/bolt';
import { z } from 'zod';
import { type Actor, isMemberId, LOCAL_USER } from '../../../domain/actor.js';
import { sha256 } from '../../../domain/digest.js';
import { count, headOf, oneLine } from '../../../domain/text.js';

/** Verbatim text in one message: about a screenful, and well inside every limit that Slack has. */
export const PAGE_CHARS = 3500;
const SUMMARY_CHARS = 150;
/** A heading, its underline, or a rule. */
const OWN_BLOCK = /^ {0,3}(?:#{1,6}(?!\S)|(?:=+|-+)[ \t]*$|(?:[-*_][ \t]*){3,}$)/gm;
const TABLE_RULE = /^(?=.*[|:])(?=.*-)[ |:-]+$/gm;

/** Slack's limits for a label, a value and one row of buttons. */
const LABEL_CHARS = 75;
export const VALUE_CHARS = 2000;
export const MOST_BUTTONS = 25;
export const ACTION_PREFIX = 'hero:';
export const FEEDBACK = 'feedback';
export const FIELD_PREFIX = 'field-';

export type Block = types.KnownBlock;

/** A Slack message. `text` is what a notification shows. */
export interface Rendered {
  text: string;
  blocks: Block[];
}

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

/** Plain text in which `backticks` mark code, or the id of one of `people`. Nothing else in it has a meaning. */
export function words(text: string, people: string[] = []): Block {
  const elements = text.split(/`([^`\n]+)`/).flatMap((piece, index): types.RichTextElement[] => {
    if (index % 2 === 0) return piece ? [{ type: 'text', text: piece }] : [];
    const isPerson = people.includes(piece) && isMemberId(piece);
    return [
      isPerson ? { type: 'user', user_id: piece } : { type: 'text', text: piece, style: { code: true } },
    ];
  });
  return richText(elements.length > 0 ? elements : [{ type: 'text', text: ' ' }]);
}

export function bold(text: string): Block {
  return richText([{ type: 'text', text, style: { bold: true } }]);
}

export function richText(elements: types.RichTextElement[]): Block {
  return { type: 'rich_text', elements: [{ type: 'rich_text_section', elements }] };
}

export function link({ text, url }: { text: string; url: string }): Block {
  return richText([{ type: 'link', text, url }]);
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

/** Makes `text` inert where Slack reads mrkdwn: it can then hold no mention and no disguised link. */
export function escapeText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Pieces of at most `length` that join to `text`, cut after a line if there is one, else after a word. */
export function splitText(text: string, length: number): string[] {
  const pieces: string[] = [];
  for (let at = 0; at < text.length; ) {
    const room = headOf(text.slice(at, at + length + 1), length);
    const fits = at + room.length === text.length;
    const size = fits ? room.length : room.lastIndexOf('\n') + 1 || room.lastIndexOf(' ') + 1 || room.length;
    pieces.push(room.slice(0, size));
    at += size;
  }
  return pieces;
}

export function byteSize(bytes: number): string {
  if (bytes < 1000) return count(bytes, 'byte');
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

const PLACES: Record<Actor['via'], string> = {
  slack: 'Slack',
  cli: 'the command line',
  dashboard: 'the dashboard',
  bridge: 'an MCP client',
  personal: 'personal mode',
  schedule: 'a schedule',
  watch: 'a watch',
  terminal: 'the terminal',
  runtime: 'the agent',
  hero: 'Hero',
};

export function frontEndName({ via }: Actor): string {
  return PLACES[via];
}

/** As mrkdwn. Slack notifies a member who is named in a post, and not one who is named by an edit. */
export function nameOf(id: string): string {
  if (isMemberId(id)) return `<@${id}>`;
  return id === LOCAL_USER ? 'the local user' : escapeText(id);
}

/** The owner's mention, with a space after it. Empty for an owner who is not in Slack. */
export function mentionOf(owner: string): string {
  return isMemberId(owner) ? `<@${owner}> ` : '';
}

export function withMention(owner: string, { text, blocks }: Rendered): Rendered {
  const mention = mentionOf(owner);
  return { text: mention + text, blocks: mention ? [section(mention.trim()), ...blocks] : blocks };
}

/** What a block takes from a message's allowance. */
export interface Load {
  chars: number;
  blocks: number;
  tables: number;
}

export const NO_LOAD: Load = { chars: 0, blocks: 0, tables: 0 };

/** Slack takes 50 blocks and about 13,000 characters. The rest is room for a heading and buttons. */
const FULL: Load = { chars: 10_000, blocks: 42, tables: 1 };

export function loadOf(block: Block): Load {
  if (block.type !== 'markdown') return { chars: JSON.stringify(block).length, blocks: 1, tables: 0 };
  // Slack translates Markdown into blocks: one for each heading, rule and table, and one for the text between.
  const outsideCode = withoutCode(block.text);
  const tables = outsideCode.match(TABLE_RULE)?.length ?? 0;
  const own = tables + (outsideCode.match(OWN_BLOCK)?.length ?? 0);
  return { chars: block.text.length + 2, blocks: 2 * own, tables };
}

/** No search starts after the last closing fence, where each would read to the end in vain. */
function withoutCode(markdown: string): string {
  const end = `${markdown}\n`.lastIndexOf('\n```\n') + 4;
  return markdown.slice(0, end).replace(/^```.*\n[\s\S]*?^```$/gm, '') + markdown.slice(end);
}

export function addLoads(a: Load, b: Load): Load {
  return { chars: a.chars + b.chars, blocks: a.blocks + b.blocks, tables: a.tables + b.tables };
}

export function fitsOneMessage({ chars, blocks, tables }: Load): boolean {
  return chars <= FULL.chars && blocks <= FULL.blocks && tables <= FULL.tables;
}

/** How many of `messages`, from the first, can be sent as one. At least one. */
export function countThatMerge(messages: Rendered[]): number {
  let load = NO_LOAD;
  const tooMany = messages.findIndex(({ blocks }) => {
    const markdownBlocks = blocks.filter(({ type }) => type === 'markdown');
    load = blocks.map(loadOf).reduce(addLoads, { ...load, blocks: load.blocks + markdownBlocks.length });
    return !fitsOneMessage(load);
  });
  return tooMany === -1 ? messages.length : Math.max(1, tooMany);
}

/** The notification is that of the first message with a mention, else of the first message. */
export function merge(messages: Rendered[]): Rendered {
  const lead = messages.find(({ text }) => text.includes('<@')) ?? messages[0];
  return { text: lead?.text ?? '…', blocks: messages.flatMap(({ blocks }) => blocks) };
}

type Style = 'primary' | 'danger';

const ref = { session: z.string(), request: z.string() };

/** What a button carries. Options go by their index, since a label can be longer than Slack allows. */
export const controlSchema = z.union([
  z.object({ verb: z.string(), input: z.unknown().optional() }),
  z.object({ form: z.literal('choice'), ...ref, option: z.number() }),
  z.object({ form: z.literal('proposal'), ...ref, choice: z.string() }),
  z.object({ form: z.enum(['answers', 'feedback']), ...ref }),
]);

export function labelOf(text: string): types.PlainTextElement {
  return plain(oneLine(text, LABEL_CHARS));
}

export function button(label: string, control: z.input<typeof controlSchema>, style?: Style): types.Button {
  const value = JSON.stringify(control);
  if (value.length > VALUE_CHARS) throw new Error(`The button "${label}" carries more than Slack allows`);
  // Slack wants the action ids of one block to differ.
  const id = sha256(`${label}\n${value}`).slice(0, 12);
  const text = labelOf(label);
  return { type: 'button', action_id: ACTION_PREFIX + id, text, value, ...(style && { style }) };
}

/** A button that runs a verb as whoever clicks it. */
export function commandButton(label: string, verb: string, input: unknown, style?: Style): types.Button {
  return button(label, { verb, input }, style);
}

export function buttonRow(buttons: types.Button[]): Block {
  return { type: 'actions', elements: buttons };
}

export function field(
  id: string,
  label: string,
  element: types.InputBlockElement,
  optional = true,
): types.InputBlock {
  // Slack keeps what was typed across an edit of the message only while both ids stay the same.
  return {
    type: 'input',
    block_id: id,
    optional,
    label: plain(label),
    element: { ...element, action_id: id },
  };
}
