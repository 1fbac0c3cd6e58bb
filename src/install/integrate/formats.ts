import { type ParseError, parse as parseJsonc, printParseErrorCode } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { removeTomlValue, setTomlValue, type TomlValue } from '../../config/toml-edit.js';
import { removeJsonValue, setJsonValue } from './json-edit.js';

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
  add: setJsonValue,
  update: (text, path, fields) =>
    Object.entries(fields).reduce((rest, [key, value]) => setJsonValue(rest, [...path, key], value), text),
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
