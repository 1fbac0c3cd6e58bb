import { count } from '../../domain/text.js';
import { code, PAGE_CHARS, plainAside, type Rendered, summary, words } from './blocks.js';
import { splitText } from './text.js';

/** With its words, a block of this size stays under what Slack takes in one message. */
export const NOTICE_BLOCK_CHARS = 2 * PAGE_CHARS;

/** Hero's own words: plain text in which `backticks` mark code, and a `block` that is shown verbatim. */
export function renderNotice({ text, block = '' }: { text: string; block?: string }): Rendered {
  const [said = ''] = splitText(text, PAGE_CHARS);
  const [shown = ''] = splitText(block, NOTICE_BLOCK_CHARS);
  const cut = text.length - said.length + block.length - shown.length;
  return {
    text: summary(text || block),
    blocks: [
      ...(said || !shown ? [words(said)] : []),
      ...(shown ? [code(shown)] : []),
      ...(cut > 0 ? [plainAside(`Cut to fit: ${count(cut, 'more character')} not shown here.`)] : []),
    ],
  };
}
