// Edits by position, so that comments, order and spacing stay byte for byte. A text that does not parse throws.
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'smol-toml';
import { type AST, getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';

export type TomlValue = string | number | boolean | string[];

interface Found<Node> {
  path: (string | number)[];
  node: Node;
}

/** Sets one key of a table, adding the key, or the table at the end, if need be. */
export function setTomlValue(text: string, table: string[], key: string, value: TomlValue): string {
  const { tables, pairs } = locate(text);
  const line = stringify({ [key]: value }).trim();
  const pair = pairs.find(({ path }) => isDeepStrictEqual(path, [...table, key]))?.node;
  if (pair) return splice(text, pair.value.range, line.slice(line.indexOf(' = ') + 3));

  const eol = text.includes('\r\n') ? '\r\n' : '\n';
  const section = tables.find(({ path }) => isDeepStrictEqual(path, table))?.node;
  if (section) {
    const end = lineEnd(text, section.range[1]);
    return splice(text, [end, end], eol + line);
  }
  const heading = table.map((name) => (/^[\w-]+$/.test(name) ? name : JSON.stringify(name))).join('.');
  const added = `[${heading}]${eol}${line}`;
  if (text === '') return added + eol;
  return text.endsWith('\n') ? text + eol + added + eol : text + eol + eol + added;
}

/** Adds an item to a list, which keeps its layout and its comments. */
export function appendTomlItem(text: string, table: string[], key: string, item: string): string {
  const list = locate(text).pairs.find(({ path }) => isDeepStrictEqual(path, [...table, key]))?.node.value;
  if (list?.type !== 'TOMLArray') return setTomlValue(text, table, key, [item]);
  const written = JSON.stringify(item);
  const last = list.elements.at(-1);
  if (!last) return splice(text, [list.range[0] + 1, list.range[0] + 1], written);
  const [start, end] = last.range;
  const [, lead] = /(\r?\n[ \t]*)$/.exec(text.slice(list.range[0], start)) ?? [];
  const stop = lineEnd(text, end);
  if (!lead || stop >= list.range[1]) return splice(text, [end, end], `,${lead ?? ' '}${written}`);
  // On a line of its own, after any comment on the last item.
  const hasComma = /^[ \t]*,/.test(text.slice(end, stop));
  const rest = text.slice(end, stop) + lead + written;
  return splice(text, [end, stop], hasComma ? `${rest},` : `,${rest}`);
}

/** Removes a key or a table, with all that is under it. Undoes `setTomlValue` exactly. */
export function removeTomlValue(text: string, target: string[]): string {
  const { tables, pairs } = locate(text);
  const under = ({ path }: Found<unknown>): boolean =>
    isDeepStrictEqual(path.slice(0, target.length), target);
  const node = (tables.find(under) ?? pairs.find(under))?.node;
  if (!node) return text;

  const [from, to] = node.range;
  if (node.parent.type === 'TOMLInlineTable') {
    const comma = /^\s*, ?/.exec(text.slice(to))?.[0].length;
    const start = comma ? from : text.slice(0, from).replace(/,\s*$/, '').length;
    return removeTomlValue(splice(text, [start, to + (comma ?? 0)], ''), target);
  }
  // It takes the line end before it, and a table the blank line before that too.
  const lead = node.type === 'TOMLTable' ? /(\r?\n){0,2}[ \t]*$/ : /(\r?\n)?[ \t]*$/;
  const start = Math.max(0, from - 200) + (lead.exec(text.slice(Math.max(0, from - 200), from))?.index ?? 0);
  const rest = splice(text, [start, lineEnd(text, to)], '');
  return removeTomlValue(start === 0 ? rest.replace(/^\r?\n/, '') : rest, target);
}

function locate(text: string): { tables: Found<AST.TOMLTable>[]; pairs: Found<AST.TOMLKeyValue>[] } {
  // A space stands in for a BOM, which keeps the positions.
  const items = parseTOML(text.replace(/^\ufeff/, ' ')).body[0].body;
  const tables = items.flatMap((node) =>
    node.type === 'TOMLTable' ? [{ path: node.resolvedKey, node }] : [],
  );
  const pairsIn = (nodes: AST.TOMLKeyValue[], base: Found<unknown>['path']): Found<AST.TOMLKeyValue>[] =>
    nodes.flatMap((node) => {
      const path = [...base, ...getStaticTOMLValue(node.key)];
      return [
        { path, node },
        ...(node.value.type === 'TOMLInlineTable' ? pairsIn(node.value.body, path) : []),
      ];
    });
  const pairs = items.flatMap((node) =>
    node.type === 'TOMLTable' ? pairsIn(node.body, node.resolvedKey) : pairsIn([node], []),
  );
  return { tables, pairs };
}

function lineEnd(text: string, from: number): number {
  return from + text.slice(from).search(/\r?\n|$/);
}

function splice(text: string, [from, to]: [number, number], inserted: string): string {
  return text.slice(0, from) + inserted + text.slice(to);
}
