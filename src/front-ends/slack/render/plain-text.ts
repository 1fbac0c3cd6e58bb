import { type Block, escapeText, plain, type Rendered, richText, splitText } from './blocks.js';

const SECTION_CHARS = 3000;

/** `chat.update` refuses more than 4,000 bytes, counted after escaping. The rest is room for two remarks. */
const TEXT_BYTES = 3800;

const isControl = ({ type }: Block): boolean => type === 'actions' || type === 'input';

/** All that the blocks say, unescaped. */
export function textOf(blocks: Block[]): string {
  return blocks
    .filter((block) => !isControl(block))
    .map(textIn)
    .join('\n');
}

function textIn(node: unknown): string {
  if (typeof node === 'string') return node;
  if (Array.isArray(node)) return node.map(textIn).join('');
  if (typeof node !== 'object' || node === null) return '';
  if ('elements' in node) return textIn(node.elements);
  if (!('text' in node)) return '';
  const text = textIn(node.text);
  const escaped = 'type' in node && node.type === 'mrkdwn';
  return escaped ? text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&') : text;
}

/** For when Slack rejects a message's blocks: the same words in the simplest ones, and its controls. */
export function asPlainBlocks({ text, blocks }: Rendered): Rendered {
  const sections = splitText(textOf(blocks), SECTION_CHARS).map(
    (piece): Block => ({ type: 'section', text: plain(piece) }),
  );
  return { text, blocks: [...sections, ...blocks.filter(isControl)] };
}

export function hasRichText({ blocks }: Rendered): boolean {
  return blocks.some(({ type }) => type === 'rich_text' || type === 'markdown');
}

/** For an edit of a message that has rich text: Slack refuses one that leaves it none, with `block_mismatch`. */
export function withRichText(message: Rendered): Rendered {
  const { text, blocks } = message;
  if (blocks.length === 0 || hasRichText(message)) return message;
  const at = blocks.findIndex(
    (block) =>
      block.type === 'context' ||
      (block.type === 'section' && block.text?.type === 'plain_text' && !block.accessory),
  );
  const rich = richText([{ type: 'text', text: textOf(blocks.slice(at, at + 1)) || ' ' }]);
  return { text, blocks: at === -1 ? [...blocks, rich] : blocks.with(at, rich) };
}

/** For when it rejects those too. */
export function asBareText({ blocks }: Rendered): Rendered & { cut: boolean } {
  const whole = escapeText(textOf(blocks)) || '…';
  const { read } = new TextEncoder().encodeInto(whole, new Uint8Array(TEXT_BYTES));
  const [first = ''] = splitText(whole, read);
  const cut = first.length < whole.length;
  const lines = [
    cut
      ? `${first.replace(/&\w*$/, '')}\n(Cut to fit. The whole follows as a file once it is complete.)`
      : first,
    ...(blocks.some(isControl) ? ['(Slack refused the buttons. Use `!help` or `hero attach`.)'] : []),
  ];
  return { text: lines.join('\n'), blocks: [], cut };
}
