import {
  createScanner,
  findNodeAtLocation,
  type Node,
  type ParseError,
  parse as parseJsonc,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { removeTomlValue, setTomlValue, type TomlValue } from '../../config/toml-edit.js';

export type Fields = Record<string, TomlValue>;

/** A kind of settings file, and how to change one entry in it without touching the rest. */
export interface Format {
  /** The text of a file that has no settings. */
  empty: string;
  /** Throws if the text is malformed. */
  parse(text: string): unknown;
  add(text: string, path: string[], fields: Fields): string;
  /** Sets these fields of an entry, and keeps its others. */
  update(text: string, path: string[], fields: Fields): string;
  remove(text: string, path: string[]): string;
}

const withoutBom = (text: string): string => text.replace(/^\ufeff/, '');

export const JSON_FORMAT: Format = {
  empty: '{\n}\n',
  parse: (text) => JSON.parse(withoutBom(text)),
  add: (text, path, fields) => setSource(text, path, JSON.stringify(fields)),
  update: (text, path, fields) =>
    Object.entries(fields).reduce(
      (rest, [key, value]) => setSource(rest, [...path, key], JSON.stringify(value)),
      text,
    ),
  remove: removeJsonValue,
};

export const JSONC_FORMAT: Format = {
  ...JSON_FORMAT,
  parse(text) {
    const errors: ParseError[] = [];
    const value: unknown = parseJsonc(withoutBom(text), errors, { allowTrailingComma: true });
    const [first] = errors;
    if (!first) return value;
    throw new Error(
      `${printParseErrorCode(first.error)} in line ${text.slice(0, first.offset).split('\n').length}`,
    );
  },
};

function setTomlFields(text: string, path: string[], fields: Fields): string {
  return Object.entries(fields).reduce((rest, [key, value]) => setTomlValue(rest, path, key, value), text);
}

export const TOML_FORMAT: Format = {
  empty: '',
  parse: (text) => parseToml(withoutBom(text), { integersAsBigInt: 'asNeeded' }),
  add: setTomlFields,
  update: setTomlFields,
  remove: removeTomlValue,
};

// jsonc-parser's own edits reformat the neighbouring lines. These touch nothing else, and undo each other exactly.

/** How an object that was added here looks once it is empty again. */
const ADDED_OBJECT = '{ }';

function removeJsonValue(text: string, path: string[]): string {
  const property = find(text, path)?.parent;
  if (!property?.parent) return text;

  const end = property.offset + property.length;
  const siblings = property.parent.children ?? [];
  const previous = siblings[siblings.indexOf(property) - 1];
  const comma = commaAfter(text, end) ?? (previous && commaAfter(text, previous.offset + previous.length));
  const before = text.slice(0, property.offset).trimEnd();
  // The line end after a comment has to stay.
  const start =
    /\/\/[^\n"]*$/.test(before.slice(before.lastIndexOf('\n') + 1)) && !/^,?\r?\n/.test(text.slice(end))
      ? property.offset
      : before.length;

  const cuts: [number, number][] = [[start, end]];
  if (comma !== undefined) cuts.push([comma, comma + 1]);
  const result = cuts
    .sort((a, b) => b[0] - a[0])
    .reduce((rest, [from, to]) => rest.slice(0, from) + rest.slice(to), text);

  const parent = find(result, path.slice(0, -1));
  const emptied = path.length > 1 && parent && result.startsWith(ADDED_OBJECT, parent.offset);
  return emptied ? removeJsonValue(result, path.slice(0, -1)) : result;
}

/** Sets a value from its JSON text, adding it as the first property of its object if it is new. */
function setSource(text: string, path: string[], source: string): string {
  const present = find(text, path);
  if (present) return text.slice(0, present.offset) + source + text.slice(present.offset + present.length);

  const parent = find(text, path.slice(0, -1));
  if (!parent) return setSource(setSource(text, path.slice(0, -1), ADDED_OBJECT), path, source);

  const inside = parent.offset + 1;
  const gap = /^\s*/.exec(text.slice(inside))?.[0] ?? '';
  const alone = !parent.children?.length;
  const indent = alone && gap.includes('\n') ? '  ' : '';
  const property = `${gap}${indent}${JSON.stringify(path.at(-1))}: ${source}${alone ? '' : ','}`;
  return text.slice(0, inside) + property + text.slice(inside);
}

function find(text: string, path: string[]): Node | undefined {
  const root = parseTree(text.replace(/^\ufeff/, ' '), [], { allowTrailingComma: true });
  return root && findNodeAtLocation(root, path);
}

function commaAfter(text: string, offset: number): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(offset);
  scanner.scan();
  return text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
}
