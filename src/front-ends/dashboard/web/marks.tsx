// The words that a search found, marked where they stand in a conversation.

import { createContext, type VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { escapeRegExp } from '../../../domain/text.js';

/** Set around the item that a search led to. */
export const SearchedWords = createContext<RegExp | undefined>(undefined);

/** `words` are as the text has them. */
export function patternOf(words: string[]): RegExp | undefined {
  const escaped = words.filter(Boolean).map(escapeRegExp);
  if (escaped.length === 0) return undefined;
  return new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join('|')})(?![\\p{L}\\p{N}])`, 'iu');
}

export function Marked({ text }: { text: string }): VNode {
  const pattern = useContext(SearchedWords);
  const parts = pattern ? text.split(pattern) : [text];
  return <>{parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}</>;
}

/** A mark on the first line that has the most of the words. */
export function bestMarkIn(item: Element): Element | undefined {
  const lines = new Map<number, { first: Element; words: Set<string> }>();
  for (const mark of item.querySelectorAll('mark')) {
    const top = Math.round(mark.getBoundingClientRect().top);
    const line = lines.get(top) ?? { first: mark, words: new Set<string>() };
    line.words.add(`${mark.textContent}`.toLowerCase());
    lines.set(top, line);
  }
  return [...lines.values()].sort((a, b) => b.words.size - a.words.size)[0]?.first;
}

const DIFF_TONES: Record<string, string> = { '+': 'added', '-': 'removed' };

/** A patch as it is, with its added and removed lines marked. */
export function Diff({ patch }: { patch: string }): VNode {
  return (
    <pre>
      {patch.split(/^/m).map((line, index) => (
        <span key={index} class={DIFF_TONES[line.charAt(0)]}>
          <Marked text={line} />
        </span>
      ))}
    </pre>
  );
}
