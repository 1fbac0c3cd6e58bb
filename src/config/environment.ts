import { dirname } from 'node:path';
import { parse } from 'dotenv';
import { nearest } from '../domain/spelling.js';
import { type Problem, readTextFile } from './problems.js';
import type { Environment } from './user-folders.js';
import { unquote } from './values.js';
import { VARIABLE_NAMES, VARIABLES, type VariableName, type Variables } from './variables.js';

/** One place that variables come from. */
interface Layer {
  source: string;
  /** What its relative paths start from. */
  folder: string;
  values: Record<string, string>;
}

export interface MergedEnvironment {
  /** A variable with a bad value has its default here, so that the checks that follow can still run. */
  variables: Variables;
  environment: Record<string, string>;
  /** The layer that set a variable. */
  origin(name: VariableName): Layer | undefined;
}

const OUR_LINE = /^\s*(?:export\s+|set\s+)?["“]?((?:HERO|SLACK)_\w+)/gim;

export function processLayer(env: Environment, cwd: string): Layer {
  return { source: 'environment', folder: cwd, values: withoutEmpty(env) };
}

export async function fileLayer(path: string, problems: Problem[]): Promise<Layer> {
  const text = (await readTextFile(path, problems)) ?? '';
  const values = parseEnvFile(text);

  // The parser skips what it cannot read, and a skipped HERO_PROFILE would widen what sessions may do.
  for (const [, typed = ''] of text.matchAll(OUR_LINE)) {
    const name = typed.toUpperCase();
    const meant = nearest(name, VARIABLE_NAMES);
    if (meant && meant !== name) {
      problems.push({ source: path, message: `${typed} is not a setting. Did you mean ${meant}?` });
    } else if (meant && !(name in values)) {
      problems.push({
        source: path,
        message: `${name} is on a line of the wrong form. Write ${name}=value.`,
      });
    }
  }
  return { source: path, folder: dirname(path), values: withoutEmpty(values) };
}

/** Hero's own names count in any letter case. */
export function parseEnvFile(text: string): Record<string, string> {
  const entries = Object.entries(parse(text)).map(([name, value]): [string, string] => [
    VARIABLE_NAMES.find((known) => known === name.toUpperCase()) ?? name,
    value,
  ]);
  return Object.fromEntries(entries);
}

/** The first layer that sets a variable wins. */
export function mergeLayers(layers: Layer[], problems: Problem[]): MergedEnvironment {
  const origin = (name: VariableName) => layers.find((layer) => unquote(layer.values[name] ?? ''));
  const accepted: Record<string, string> = {};

  for (const name of VARIABLE_NAMES) {
    const layer = origin(name);
    if (!layer) continue;
    const value = unquote(layer.values[name] ?? '');
    const complaints = checkVariable(name, value);
    if (complaints.length === 0) accepted[name] = value;
    problems.push(...complaints.map((message) => ({ source: layer.source, message })));
  }

  const environment = Object.fromEntries(layers.toReversed().flatMap(({ values }) => Object.entries(values)));
  return { variables: VARIABLES.parse(accepted), environment, origin };
}

/** What is wrong with a value, in whole sentences. */
export function checkVariable(name: VariableName, value: string): string[] {
  const issues = VARIABLES.shape[name].safeParse(value).error?.issues ?? [];
  return issues.map(({ message }) => `${name} ${message}${message.endsWith('?') ? '' : '.'}`);
}

function withoutEmpty(env: Environment): Record<string, string> {
  return Object.fromEntries(Object.entries(env).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}
