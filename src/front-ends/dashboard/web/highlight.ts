// A file's patch as numbered, highlighted lines. The grammars are large, so this is a bundle of its own, which the
// Changes tab loads.

import { parsePatch, type StructuredPatchHunk } from 'diff';
import { common, createLowlight } from 'lowlight';
import { visible } from '../../../domain/text.js';

/** More would hold up the page, and is seldom written by hand. */
const HIGHLIGHTED_CHARACTERS = 100_000;
const LONGEST_LINE = 2000;
const KINDS = { '+': 'added', '-': 'removed', ' ': 'context', '\\': 'remark' } as const;

const lowlight = createLowlight(common);
type Nodes = ReturnType<typeof lowlight.highlight>['children'];

export interface Token {
  text: string;
  /** The library's class names. */
  style?: string;
}

export interface Line {
  kind: (typeof KINDS)[keyof typeof KINDS];
  /** In the old file for a line that was removed, else in the new one. */
  number: number;
  text: string;
  tokens: Token[];
}

/** Undefined if the lines cannot be numbered, as when redaction has made one line of a private key. */
export function hunksOf(patch: string, path: string): Line[][] | undefined {
  const name = path.toLowerCase().split(/[./]/).at(-1) ?? '';
  const language = lowlight.registered(name) && patch.length <= HIGHLIGHTED_CHARACTERS ? name : undefined;
  try {
    return parsePatch(patch).flatMap(({ hunks }) => hunks.map((hunk) => linesOf(hunk, language)));
  } catch {
    return undefined;
  }
}

function linesOf({ lines: given, oldStart, newStart }: StructuredPatchHunk, language?: string): Line[] {
  // A carriage return is worth showing only where some lines have it and others do not.
  const isCrLf = given.every((line) => line.endsWith('\r') || line.startsWith('\\'));
  const next = { old: oldStart, new: newStart };
  const lines = given.map((line): Line => {
    const kind = Object.entries(KINDS).find(([sign]) => line.startsWith(sign))?.[1] ?? 'context';
    const text = visible((isCrLf ? line.replace(/\r$/, '') : line).slice(1));
    const number = kind === 'removed' ? next.old : next.new;
    if (kind === 'removed' || kind === 'context') next.old++;
    if (kind === 'added' || kind === 'context') next.new++;
    return { kind, number, text, tokens: [{ text }] };
  });
  if (!language || lines.some(({ text }) => text.length > LONGEST_LINE)) return lines;

  // Each side is highlighted as one text, since a comment or a string can span lines.
  for (const side of ['removed', 'added']) {
    const some = lines.filter(({ kind }) => kind === side || kind === 'context');
    const tree = lowlight.highlight(language, some.map(({ text }) => text).join('\n'));
    const tokens = byLine(tokensOf(tree.children));
    for (const [index, line] of some.entries()) line.tokens = tokens[index] ?? line.tokens;
  }
  return lines;
}

function tokensOf(nodes: Nodes, style?: string): Token[] {
  return nodes.flatMap((node) => {
    if (node.type === 'text') return [{ text: node.value, style }];
    return node.type === 'element'
      ? tokensOf(node.children, [node.properties.className].flat().join(' '))
      : [];
  });
}

function byLine(tokens: Token[]): Token[][] {
  const lines: Token[][] = [[]];
  for (const { text, style } of tokens) {
    for (const [index, part] of text.split('\n').entries()) {
      if (index > 0) lines.push([]);
      if (part) lines.at(-1)?.push({ text: part, style });
    }
  }
  return lines;
}
