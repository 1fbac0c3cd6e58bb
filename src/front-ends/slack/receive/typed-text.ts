import { z } from 'zod';
import { lazyPackage } from '../../../config/lazy-package.js';
import type { Session } from '../../../domain/session.js';
import { unwrapCode } from '../../../domain/text.js';

/** A link or a mention. Slack escapes every other angle bracket. */
const TOKEN = /(<(?:[@#!]|[a-zA-Z][a-zA-Z0-9+.-]*:)[^<>]*>)/;
const NAME = /:([a-z0-9_+-]{1,60}):(?::skin-tone-([2-6]):)?/g;
/** As JSON. Only thousands of styled words or links make more, and they take long to check. */
const LARGEST_BLOCKS = 250_000;

const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>' };

const nodeEmoji = lazyPackage<typeof import('node-emoji')>('node-emoji');

/** Common emoji that Slack and node-emoji name differently. */
const SLACK_NAMES = new Map([
  ['thumbsup', '+1'],
  ['thumbsdown', '-1'],
  ['hugging_face', 'hugs'],
  ['face_with_rolling_eyes', 'roll_eyes'],
  ['rolling_on_the_floor_laughing', 'rofl'],
]);

/** Skin tones are numbered 2 to 6, and their modifiers run from U+1F3FB. */
const SKIN_TONE_ZERO = 0x1f3f9;

interface Reader {
  inputKind: Session['inputKind'];
  /** A mention of this user at the start addresses the message, and is not part of it. */
  botUserId?: string;
}

/** Undoes Slack's rewriting of a message, to give what its author typed. */
export function typedText(
  message: { text: string; blocks?: unknown },
  { inputKind, botUserId }: Reader,
): string {
  const labels = mentionLabels(message.text);
  let text = (fromRichText(message.blocks, labels) ?? fromMrkdwn(message.text))
    .replaceAll('\u00a0', ' ')
    .replaceAll('\r\n', '\n');

  if (botUserId && /^\s*<@(\w+)/.exec(message.text)?.[1] === botUserId) {
    const mention = `@${labels.get(botUserId) ?? botUserId}`;
    const rest = text.trimStart();
    if (rest.startsWith(mention)) text = rest.slice(mention.length).replace(/^[:,]?\s*/, '');
  }
  return inputKind === 'commands' ? unwrapCode(text) : text;
}

/** What was typed, as far as a message's `text` shows it. */
export function fromMrkdwn(text: string): string {
  return text
    .split(TOKEN)
    .map((part, index) => (index % 2 === 1 ? fromToken(part) : restoreEmoji(decode(part))))
    .join('');
}

/** The names that `text` gives for channels, groups and people, by id. Blocks carry only the ids. */
function mentionLabels(text: string): Map<string, string> {
  const mentions = text.matchAll(/<(?:[@#]|!subteam\^)(\w+)\|[@#]?([^<>]+)>/g);
  return new Map([...mentions].map(([, id = '', label = '']) => [id, decode(label)]));
}

/** A link that Slack made by itself gives back its label; one that a person labelled keeps both halves. */
function typedLink(url: string, label?: string): string {
  if (!label) return url.replace(/^mailto:/, '');
  const bare = (address: string): string => address.replace(/^(https?:\/\/|mailto:)|\/$/gi, '').toLowerCase();
  if (bare(url) === bare(label) || url.startsWith('tel:')) return label;
  // Slack shortens the label of a long pasted address.
  if (label.includes('…') && bare(url).startsWith(bare(label.slice(0, label.indexOf('…'))) || ' '))
    return url;
  return `${label} (${url})`;
}

function fromToken(token: string): string {
  const [target = '', ...rest] = decode(token.slice(1, -1)).split('|');
  const label = rest.join('|');
  const sigil = target.charAt(0);
  if (sigil === '@' || sigil === '#') return sigil + (label.replace(/^[@#]/, '') || target.slice(1));
  if (target.startsWith('!date^')) return label;
  if (sigil === '!') return `@${label.replace(/^@/, '') || target.replace(/^!(subteam\^)?/, '')}`;
  return typedLink(target, label);
}

/** One pass, so that a typed `&lt;` stays as typed. */
function decode(text: string): string {
  return text.replace(/&(?:amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity);
}

/** The character for one of Slack's emoji names. A workspace's own emoji have none. */
function emojiNamed(name: string, skinTone?: number): string | undefined {
  const { get } = nodeEmoji();
  const emoji = get(SLACK_NAMES.get(name) ?? name) ?? get(name.replace(/_face$/, ''));
  if (!emoji || !skinTone) return emoji;
  return emoji.replace(
    /^(.)\ufe0f?/u,
    (_all, base) => base + String.fromCodePoint(SKIN_TONE_ZERO + skinTone),
  );
}

/**
 * Turns `:name:` back into its character. Text alone cannot show what was typed, so a name inside a word
 * (`a:smile:c`), or a short one that touches a word (`sed s:a:b:`), is taken to be typed.
 */
function restoreEmoji(text: string): string {
  return text.replace(NAME, (typed: string, name: string, tone: string | undefined, at: number) => {
    const touching = [text[at - 1], text[at + typed.length]].filter((next) => /\w/.test(next ?? '')).length;
    if (touching === 2 || (touching === 1 && /^\w{1,3}$/.test(name))) return typed;
    return emojiNamed(name, Number(tone ?? 0)) ?? typed;
  });
}

/** From the outermost to the innermost. */
const MARKERS = { bold: '*', italic: '_', strike: '~', code: '`' };

const styled = z.object({ style: z.record(z.string(), z.unknown()).optional() });

const leafSchema = z.discriminatedUnion('type', [
  styled.extend({ type: z.literal('text'), text: z.string() }),
  styled.extend({ type: z.literal('link'), url: z.string(), text: z.string().optional() }),
  styled.extend({
    type: z.literal('emoji'),
    name: z.string(),
    unicode: z
      .string()
      .regex(/^[0-9a-f]{2,5}(-[0-9a-f]{2,5})*$/i)
      .optional(),
    skin_tone: z.int().min(2).max(6).optional(),
  }),
  styled.extend({ type: z.literal('user'), user_id: z.string() }),
  styled.extend({ type: z.literal('channel'), channel_id: z.string() }),
  styled.extend({ type: z.literal('usergroup'), usergroup_id: z.string() }),
  styled.extend({ type: z.literal('broadcast'), range: z.string() }),
  styled.extend({ type: z.literal('color'), value: z.string() }),
]);

const leaves = z.object({ elements: z.array(leafSchema) });

const partSchema = z.discriminatedUnion('type', [
  leaves.extend({ type: z.literal('rich_text_section') }),
  leaves.extend({ type: z.literal('rich_text_quote') }),
  leaves.extend({ type: z.literal('rich_text_preformatted'), language: z.string().optional() }),
  z.object({
    type: z.literal('rich_text_list'),
    style: z.string(),
    indent: z.int().min(0).max(20).default(0),
    offset: z.int().default(0),
    elements: z.array(leaves),
  }),
]);

const blocksSchema = z
  .array(z.object({ type: z.literal('rich_text'), elements: z.array(partSchema) }))
  .min(1);

type Leaf = z.output<typeof leafSchema>;
type Part = z.output<typeof partSchema>;
type Labels = Map<string, string>;

/** What was typed, from the composer's blocks. Nothing if they are too many, or hold an unknown element. */
export function fromRichText(blocks: unknown, labels: Labels): string | undefined {
  if (JSON.stringify(blocks ?? []).length > LARGEST_BLOCKS) return undefined;
  const parts = blocksSchema.safeParse(blocks).data?.flatMap((block) => block.elements);
  return parts && onNewLines(parts.map((part) => fromPart(part, labels)));
}

function onNewLines(texts: string[]): string {
  let joined = '';
  let lineIsOpen = false;
  for (const text of texts) {
    const added: string = lineIsOpen && !text.startsWith('\n') ? `\n${text}` : text;
    joined += added;
    lineIsOpen = added !== '' && !added.endsWith('\n');
  }
  return joined;
}

function fromPart(part: Part, labels: Labels): string {
  switch (part.type) {
    case 'rich_text_section':
      return fromLeaves(part.elements, labels);
    case 'rich_text_quote':
      return fromLeaves(part.elements, labels).replace(/\n$/, '').replace(/^/gm, '> ');
    case 'rich_text_preformatted': {
      const code = part.elements.map((leaf) => fromLeaf(leaf, labels)).join('');
      return `\`\`\`${part.language ?? ''}\n${code.replace(/^\n|\n$/g, '')}\n\`\`\``;
    }
    case 'rich_text_list':
      return part.elements
        .map((item, index) => {
          const bullet = part.style === 'ordered' ? `${part.offset + index + 1}.` : '-';
          return `${'    '.repeat(part.indent)}${bullet} ${fromLeaves(item.elements, labels)}`;
        })
        .join('\n');
  }
}

/** The composer eats the markers of `*.py *.js` and `__init__` to make styles. This puts them back. */
function fromLeaves(elements: Leaf[], labels: Labels): string {
  const open: string[] = [];
  let text = '';
  for (const leaf of elements) {
    const wanted = Object.entries(MARKERS).flatMap(([style, marker]) =>
      leaf.style?.[style] ? [marker] : [],
    );
    while (open.some((marker) => !wanted.includes(marker))) text += open.pop();
    const opening = wanted.filter((marker) => !open.includes(marker));
    open.push(...opening);
    text += opening.join('') + fromLeaf(leaf, labels);
  }
  return text + open.reverse().join('');
}

function fromLeaf(leaf: Leaf, labels: Labels): string {
  const named = (id: string): string => labels.get(id) ?? id;
  switch (leaf.type) {
    case 'text':
      return leaf.text;
    case 'link':
      return typedLink(leaf.url, leaf.text);
    case 'emoji':
      return leaf.unicode
        ? String.fromCodePoint(...leaf.unicode.split('-').map((hex) => Number.parseInt(hex, 16)))
        : (emojiNamed(leaf.name, leaf.skin_tone) ?? `:${leaf.name}:`);
    case 'user':
      return `@${named(leaf.user_id)}`;
    case 'channel':
      return `#${named(leaf.channel_id)}`;
    case 'usergroup':
      return `@${named(leaf.usergroup_id)}`;
    case 'broadcast':
      return `@${leaf.range}`;
    case 'color':
      return leaf.value;
  }
}
