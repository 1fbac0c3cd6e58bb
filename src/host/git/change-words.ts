import type { FileChange } from './change-tracker.js';

const LISTED_FILES = 20;
const NAME_CHARS = 120;

/** "3 files changed (+10 −2)". A lone file goes by its name. */
export function changesInWords(changes: FileChange[]): string {
  const [first] = changes;
  const what = first && changes.length === 1 ? `\`${nameOf(first)}\`` : `${changes.length} files`;
  const sum = (side: 'added' | 'removed'): number =>
    changes.reduce((total, { lines }) => total + (lines?.[side] ?? 0), 0);
  const [added, removed] = [sum('added'), sum('removed')];
  return `${what} changed${added + removed > 0 ? ` (+${added} −${removed})` : ''}`;
}

/** One line a file, for the first few. */
export function changeList(changes: FileChange[]): string {
  const rows = changes.slice(0, LISTED_FILES).map((change) => {
    const { lines } = change;
    return `${nameOf(change)}  ${lines ? `+${lines.added} −${lines.removed}` : '(binary, large or linked)'}`;
  });
  const more = changes.length - rows.length;
  return [...rows, ...(more > 0 ? [`and ${more} more`] : [])].join('\n');
}

function nameOf({ path, from }: FileChange): string {
  const name = (from ? `${from} → ${path}` : path).replace(/[\p{Cc}`]/gu, '?');
  return name.length > NAME_CHARS ? `…${name.slice(-NAME_CHARS)}` : name;
}
