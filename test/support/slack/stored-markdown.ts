import { marked } from 'marked';

const words = (text) => [{ type: 'text', text }];

function blockOf(token) {
  if (token.type === 'hr') return { type: 'divider' };
  if (token.type === 'heading') return { type: 'header', text: { type: 'plain_text', text: token.text } };
  if (token.type === 'table') {
    const cells = (row) => row.map(({ text }) => ({ type: 'raw_text', text }));
    return { type: 'table', rows: [token.header, ...token.rows].map(cells) };
  }
  const element =
    token.type === 'code'
      ? { type: 'rich_text_preformatted', elements: words(token.text) }
      : { type: 'rich_text_section', elements: words(token.raw.trimEnd()) };
  return { type: 'rich_text', elements: [element] };
}

function translate(markdown) {
  const blocks = [];
  for (const token of marked.lexer(markdown)) {
    if (token.type === 'space') continue;
    const block = blockOf(token);
    const last = blocks.at(-1);
    if (block.type === 'rich_text' && last?.type === 'rich_text') last.elements.push(...block.elements);
    else blocks.push(block);
  }
  return blocks;
}

/** Slack stores a markdown block as other blocks, so an app never reads back what it sent, nor its block id. */
export function asStored(blocks) {
  return blocks.flatMap((block) => (block.type === 'markdown' ? translate(block.text) : block));
}
