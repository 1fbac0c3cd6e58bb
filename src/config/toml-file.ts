import { parse, TomlError } from 'smol-toml';
import { z } from 'zod';
import { PROFILES } from '../domain/session.js';
import { nearest } from '../domain/spelling.js';
import { PERSONAL_TABLE, type PersonalSettings, personalSettings } from './personal.js';
import type { Problem } from './problems.js';
import type { WatchSettings } from './settings.js';
import { choice, flag, listOf, REPO_NAME, REPO_NAME_RULE, text } from './values.js';
import { VARIABLE_NAMES } from './variables.js';

/** The `[defaults]` table of hero.toml. */
const DEFAULTS_TABLE = z.object({
  runtime: text.toLowerCase().optional(),
  profile: choice(PROFILES).optional(),
  streaming_mode: choice(['live', 'batch']).optional(),
  model: text.optional(),
  worktree: flag.optional(),
  worktree_copy: listOf(text).optional(),
  worktree_setup: text.optional(),
  auto_fix: z
    .int('must be a whole number from 0 to 20')
    .min(0, 'must be 0 or more')
    .max(20, 'must be 20 or less')
    .optional(),
  budget_usd: z
    .number('must be a number of dollars, without quotes')
    .positive('must be more than 0')
    .optional(),
  allowed_tools: listOf(text).optional(),
  allowed_domains: listOf(text.toLowerCase()).optional(),
  readable: listOf(text).optional(),
  writable: listOf(text).optional(),
  preview: text.optional(),
  sync_local_sessions: flag.optional(),
  bridge: flag.optional(),
  connectors: flag.optional(),
});

/** A `[repos.NAME]` table. */
export const REPO_TABLE = DEFAULTS_TABLE.extend({
  path: text.optional(),
  channel: text
    .toLowerCase()
    .regex(/^#?[^\s#]*$/, { error: 'must be the name of one channel, such as "api"' })
    .transform((name) => name.replace(/^#/, ''))
    .optional(),
});

/** A `[[watch]]` table. */
const WATCH_TABLE = z.object({
  channel: REPO_TABLE.shape.channel,
  from: text
    .toUpperCase()
    .regex(/^@?[BUW][A-Z0-9_]+$/, "must be a bot's or a member's id, such as B0123456789")
    .transform((id) => id.replace('@', ''))
    .optional(),
  match: text.optional(),
  repo: text.optional(),
  prompt: text.optional(),
  runtime: text.toLowerCase().optional(),
  // What sets a watch off is a stranger's text, so it always has a sandbox.
  profile: choice(['read-only', 'workspace', 'autonomous']).optional(),
  model: text.optional(),
  worktree: flag.optional(),
});

export type DefaultsTable = z.output<typeof DEFAULTS_TABLE>;
export type RepoTable = z.output<typeof REPO_TABLE>;

export interface TomlFile {
  path: string;
  defaults: DefaultsTable;
  repos: Map<string, RepoTable>;
  personal?: PersonalSettings;
  /** By the name that a message gives each: `watch 1`. */
  watches?: Map<string, WatchSettings>;
}

type Report = (message: string) => void;

const TABLE = z.record(z.string(), z.unknown());
const TOP_LEVEL = ['defaults', 'repos', 'personal', 'watch'];
const PLACES = {
  '[defaults]': DEFAULTS_TABLE,
  '[repos.NAME]': REPO_TABLE,
  '[personal]': PERSONAL_TABLE,
  '[[watch]]': WATCH_TABLE,
};

/** What is wrong is left out and added to `problems`, so that one pass finds every mistake. */
export function parseTomlFile(path: string, source: string, problems: Problem[]): TomlFile {
  const report: Report = (message) => problems.push({ source: path, message });
  const document = parseSyntax(source, report);

  for (const key of Object.keys(document)) {
    if (!TOP_LEVEL.includes(key)) report(`${key} is not known at the top level. ${advise(key, TOP_LEVEL)}`);
  }

  const defaults = readTable('defaults', document.defaults, DEFAULTS_TABLE, report);
  const repos = new Map<string, RepoTable>();
  for (const [name, table] of entriesOf('repos', document.repos, report, '[repos.NAME]')) {
    if (!REPO_NAME.test(name)) report(`repos."${name}" needs another name. ${REPO_NAME_RULE}.`);
    else if (TABLE.safeParse(table).success)
      repos.set(name, readTable(`repos.${name}`, table, REPO_TABLE, report));
    else report(`repos.${name} must be a table. Write [repos.NAME], and path = "..." on the next line.`);
  }

  const watches = readWatches(document.watch ?? [], report);
  if (document.personal === undefined) return { path, defaults, repos, watches };
  const personal = personalSettings(readTable('personal', document.personal, PERSONAL_TABLE, report));
  return { path, defaults, repos, personal, watches };
}

function readWatches(tables: unknown, report: Report): Map<string, WatchSettings> {
  if (!Array.isArray(tables)) report('watch must be a list of tables. Start each with the line [[watch]].');
  const named = (Array.isArray(tables) ? tables : []).flatMap((table, index): [string, WatchSettings][] => {
    const name = `watch ${index + 1}`;
    const {
      channel,
      from,
      repo,
      prompt = 'Find the cause.',
      profile = 'read-only',
      ...rest
    } = readTable(name, table, WATCH_TABLE, report);
    if (channel && from && repo) return [[name, { ...rest, channel, from, repo, prompt, profile }]];
    const lacking = ['channel', 'from', 'repo'].filter(
      (key) => TABLE.safeParse(table).data?.[key] === undefined,
    );
    if (lacking.length > 0)
      report(
        `${name} lacks ${lacking.join(' and ')}. Each [[watch]] names a channel, whom the message is from, and a repo.`,
      );
    return [];
  });
  return new Map(named);
}

function parseSyntax(source: string, report: Report): Record<string, unknown> {
  try {
    return parse(source);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the library's message quotes the file, which may hold a secret.
    const reason = error.message.split('\n')[0]?.replace('Invalid TOML document: ', '');
    const line = source.split('\n')[error.line - 1] ?? '';
    report(`Line ${error.line}, column ${error.column} is not valid TOML (${reason}). ${syntaxAdvice(line)}`);
    return {};
  }
}

function syntaxAdvice(line: string): string {
  if (/\r./.test(line)) return 'Save the file with Unix or Windows line endings.';
  if (/[“”‘’]/.test(line)) return 'Replace its curly quotes with straight ones.';
  if (/[^\S \t\r]|\p{Cf}/u.test(line))
    return 'It has a non-breaking or invisible space: type the line again.';
  if (/=\s*(true|false)\b/i.test(line) && /=\s*[TF]/.test(line)) return 'Write true and false in lower case.';
  if (/,\s*$/.test(line)) return 'A comma belongs only between the items of a list.';
  return 'Write each key once, as key = "text", key = true or key = ["one", "two"].';
}

function entriesOf(name: string, value: unknown, report: Report, heading = `[${name}]`): [string, unknown][] {
  const table = TABLE.safeParse(value ?? {});
  if (!table.success) report(`${name} must be a table. Start it with the line ${heading}.`);
  return Object.entries(table.data ?? {});
}

function readTable<Shape extends Record<string, z.ZodType>>(
  name: string,
  value: unknown,
  schema: z.ZodObject<Shape>,
  report: Report,
) {
  const fields = new Map(Object.entries(schema.shape));
  const accepted = entriesOf(name, value, report).filter(([key, given]) => {
    const result = fields.get(key)?.safeParse(given);
    if (!result) report(`${name}.${key} is not known. ${advise(key, [...fields.keys()])}`);
    for (const { path, message } of result?.error?.issues ?? []) {
      const item = typeof path[0] === 'number' ? `, item ${path[0] + 1},` : '';
      report(`${name}.${key}${item} ${message}.`);
    }
    return result?.success;
  });
  return schema.parse(Object.fromEntries(accepted));
}

function advise(key: string, known: string[]): string {
  const folded = key.toLowerCase().replaceAll('-', '_');
  const respelled = known.find((name) => [folded, `${folded}s`].includes(name));
  if (respelled) return `Did you mean ${respelled}?`;

  const places = Object.entries(PLACES).filter(([, table]) => Object.hasOwn(table.shape, folded));
  if (places.length > 0) return `Move it under ${places.map(([heading]) => heading).join(' or ')}.`;

  const variable = VARIABLE_NAMES.find((name) => [folded, `hero_${folded}`].includes(name.toLowerCase()));
  if (variable) return `Set ${variable} in .env instead.`;

  const meant = nearest(folded, known);
  return meant ? `Did you mean ${meant}?` : `Remove it, or use one of: ${known.join(', ')}.`;
}
