import { z } from 'zod';
import { emojiNamed } from './emoji.js';
import { typedLink } from './mrkdwn.js';

/** From the outermost to the innermost. */
const MARKERS = { bold: '*', italic: '_', strike: '~', code: '`' };

/** As JSON. Only thousands of styled words or links make more, and they take long to check. */
const LARGEST_BLOCKS = 250_000;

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
