import type { Block, Rendered } from './blocks.js';

/** What a block takes from a message's allowance. */
export interface Load {
  chars: number;
  blocks: number;
  tables: number;
}

export const NO_LOAD: Load = { chars: 0, blocks: 0, tables: 0 };

/** Slack takes 50 blocks and about 13,000 characters. The rest is room for a heading and buttons. */
const FULL: Load = { chars: 10_000, blocks: 42, tables: 1 };

/** A heading, its underline, or a rule. */
const OWN_BLOCK = /^ {0,3}(?:#{1,6}(?!\S)|(?:=+|-+)[ \t]*$|(?:[-*_][ \t]*){3,}$)/gm;
const TABLE_RULE = /^(?=.*[|:])(?=.*-)[ |:-]+$/gm;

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
    load = blocks.map(loadOf).reduce(addLoads, addLoads(load, markdownBlocksIn(blocks)));
    return !fitsOneMessage(load);
  });
  return tooMany === -1 ? messages.length : Math.max(1, tooMany);
}

function markdownBlocksIn(blocks: Block[]): Load {
  return { ...NO_LOAD, blocks: blocks.filter(({ type }) => type === 'markdown').length };
}

/** The notification is that of the first message with a mention, else of the first message. */
export function merge(messages: Rendered[]): Rendered {
  const lead = messages.find(({ text }) => text.includes('<@')) ?? messages[0];
  return { text: lead?.text ?? '…', blocks: messages.flatMap(({ blocks }) => blocks) };
}
