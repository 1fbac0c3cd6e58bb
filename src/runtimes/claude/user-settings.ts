import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf, claudeStateFileOf } from '../../config/user-folders.js';
import { HeroError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import type { AgentDomains } from '../../host/sandbox/network/hosts.js';
import { ASKING_TOOLS } from '../../policy/bridge.js';
import { mayAdd, type UserEntry } from '../kit/bridge-offer.js';
import { type RuntimeContext, warning } from '../kit/runtime.js';

const settingsSchema = z.object({
  statusLine: z.looseObject({ command: z.string() }).optional().catch(undefined),
  sandbox: z.object({ enabled: z.boolean() }).optional().catch(undefined),
  disableAllHooks: z.boolean().optional().catch(undefined),
});

/** With any of these a command could reach Hero's own files or sockets. */
const BREACHES = [
  'sandbox.excludedCommands',
  'sandbox.filesystem.allowRead',
  'sandbox.filesystem.allowWrite',
  'sandbox.network.allowUnixSockets',
  'sandbox.network.allowMachLookup',
  'sandbox.network.httpProxyPort',
  'sandbox.network.socksProxyPort',
  'sandbox.ripgrep',
];
const OPENINGS = ['sandbox.network.allowedDomains', 'permissions.additionalDirectories'];
/** These run outside the sandbox. The user's own are theirs to choose, but a repo's come with the repo. */
const PROGRAMS = [
  'hooks',
  'statusLine',
  'apiKeyHelper',
  'enableAllProjectMcpServers',
  'enabledMcpjsonServers',
  'env',
];

const PROMPT_HOOKS = ['hooks.UserPromptSubmit', 'enabledPlugins'];

const tableSchema = z.record(z.string(), z.unknown());

const serversSchema = z
  .object({
    mcpServers: z.record(z.string(), z.unknown()).catch({}),
    disabledMcpServers: z.array(z.string()).catch([]),
    projects: z.record(z.string(), z.unknown()).catch({}),
  })
  .catch({ mcpServers: {}, disabledMcpServers: [], projects: {} });

interface UserSettings {
  statusLine?: z.output<typeof settingsSchema>['statusLine'];
  /** The file that switches hooks off, if one does. */
  hooksDisabledBy?: string;
  hasSandbox?: boolean;
  /** It has a hook on each prompt, or a plugin, which may bring one. */
  mayHavePromptHooks?: boolean;
  /** Hero's proxy takes the place of the one that would enforce these. */
  domains: AgentDomains;
}

/** The parts of the user's and the project's own settings that Hero's would displace. */
export async function readUserSettings(env: Record<string, string>, cwd: string): Promise<UserSettings> {
  const found: UserSettings = { domains: { allowed: [], denied: [] } };
  for (const path of settingsFiles(env, cwd)) {
    const table = await readSettings(tableSchema, path);
    const settings = settingsSchema.safeParse(table).data;
    found.domains.allowed.push(...listAt(table, 'sandbox.network.allowedDomains'));
    found.domains.denied.push(...listAt(table, 'sandbox.network.deniedDomains'));
    for (const rule of listAt(table, 'permissions.deny'))
      found.domains.denied.push(...(/^WebFetch\(domain:(.+)\)$/.exec(rule)?.slice(1) ?? []));
    found.statusLine = settings?.statusLine ?? found.statusLine;
    found.mayHavePromptHooks ||= PROMPT_HOOKS.some((key) => hasContent(valueAt(table, key)));
    found.hasSandbox ||= settings?.sandbox?.enabled;
    if (settings?.disableAllHooks !== undefined)
      found.hooksDisabledBy = settings.disableAllHooks ? path : undefined;
  }
  return found;
}

/** The weakest first. In a linked worktree the main checkout's local settings count too. */
export function settingsFiles(env: Record<string, string>, cwd: string, checkout = cwd): string[] {
  const local = [...new Set([checkout, cwd])].map((folder) => join(folder, '.claude', 'settings.local.json'));
  return [join(claudeFolderOf(env), 'settings.json'), join(cwd, '.claude', 'settings.json'), ...local];
}

/** Nothing for a file that is missing or malformed, of which Claude Code itself tells the user. */
async function readSettings<Value>(schema: z.ZodType<Value>, path: string): Promise<Value | undefined> {
  return parseJson(schema, new TextDecoder().decode(await readFile(path).catch(() => undefined)));
}

/** Claude Code opens its sandbox for whatever folder or domain an allow rule names. */
export function widensSandbox(rule: string): boolean {
  return /^(WebFetch\(domain:|(Edit|Write)\((\/\/|~|.*\.\.\/))/.test(rule);
}

/** Refuses settings that would break the sandbox, and tells the thread of those that widen it. */
export async function checkWidenings({ env, session, repo, policy, report }: RuntimeContext): Promise<void> {
  if (!policy) return;
  const lines: string[] = [];

  for (const [index, file] of settingsFiles(env, session.cwd, repo.path).entries()) {
    const settings = await readSettings(tableSchema, file);
    const isSet = (key: string) => hasContent(valueAt(settings, key));

    const breach = BREACHES.find(isSet);
    if (breach) {
      throw new HeroError(
        'invalid_settings',
        `\`${breach}\` in ${file} would open the sandbox. Remove it, or have an admin start the session with \`--profile host\`.`,
      );
    }
    const rules = listAt(settings, 'permissions.allow');
    const keys = [...OPENINGS, ...(index > 0 ? PROGRAMS : [])].filter(isSet);
    lines.push(...[...keys, ...rules.filter(widensSandbox)].map((what) => `${file}: ${what}`));
  }

  if (lines.length === 0) return;
  const text = "These Claude Code settings reach beyond Hero's sandbox, and are in force in this session.";
  report([warning(text, lines.join('\n'))]);
}

function valueAt(settings: unknown, key: string): unknown {
  return key.split('.').reduce((value, name) => tableSchema.safeParse(value).data?.[name], settings);
}

function listAt(settings: unknown, key: string): string[] {
  return z.array(z.string()).catch([]).parse(valueAt(settings, key));
}

function hasContent(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

/** The arguments that add the bridge to this launch alone. Claude Code asks before each tool that does not itself ask. */
export async function bridgeArguments({ bridge, env, session, repo }: RuntimeContext): Promise<string[]> {
  if (!bridge) return [];
  const { name, command, args } = bridge;
  const entryIn = (file: string, table: unknown): UserEntry => {
    const { mcpServers, disabledMcpServers } = serversSchema.parse(table);
    return { file, entry: mcpServers[name], disabled: disabledMcpServers.includes(name) };
  };

  const userFile = claudeStateFileOf(env);
  const projectFile = join(session.cwd, '.mcp.json');
  const user = await readSettings(serversSchema, userFile);
  const entries = [
    ...[user, user?.projects[repo.path], user?.projects[session.cwd]].map((each) => entryIn(userFile, each)),
    entryIn(projectFile, await readSettings(serversSchema, projectFile)),
  ];
  if (!mayAdd(bridge, entries)) return [];
  // With a space in place of the equals sign, the option would take the words after it too.
  return [
    `--mcp-config=${JSON.stringify({ mcpServers: { [name]: { command, args } } })}`,
    `--allowedTools=${ASKING_TOOLS.map((tool) => `mcp__${name}__${tool}`).join(',')}`,
  ];
}
