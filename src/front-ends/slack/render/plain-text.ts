import { type Block, escapeText, plain, type Rendered, splitText } from './blocks.js';

const SECTION_CHARS = 3000;

/** `chat.update` refuses more than 4,000 characters, and `chat.postMessage` splits them. */
const TEXT_CHARS = 3800;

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

/** For when it rejects those too. */
export function asBareText({ blocks }: Rendered): Rendered & { cut: boolean } {
  const [first = '…', ...rest] = splitText(escapeText(textOf(blocks)), TEXT_CHARS);
  const cut = rest.length > 0;
  const lines = [
    cut
      ? `${first.replace(/&\w*$/, '')}\n(Cut to fit. The whole follows as a file once it is complete.)`
      : first,
    ...(blocks.some(isControl) ? ['(Slack refused the buttons. Use `!help` or `hero attach`.)'] : []),
  ];
  return { text: lines.join('\n'), blocks: [], cut };
}
