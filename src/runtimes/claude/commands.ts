// The commands and skills that `!run` may type. A second, headless Claude Code names them, and then exits.

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { type AgentCommand, type Receipt, type RuntimeContext, unknownCommand } from '../kit/runtime.js';
import { type CommandFile, findCommandFiles, stampOf } from './command-files.js';
import { asTyped } from './composer.js';
import { settingsFiles } from './user-settings.js';

const TIMEOUT_MS = 30_000;
const OUTPUT_BYTES = 16 * 1024 * 1024;
/** For commands that come from somewhere Hero does not look, such as an organisation's settings. */
const LIST_LIFE_MS = 60_000;

/** Of Claude Code's own, those that only give the model a task. The rest open dialogs, or change settings. */
const BUILT_IN_TASKS = ['code-review', 'security-review', 'simplify', 'verify', 'init'];
const TYPABLE_NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.:-]*$/u;
const UNREAD =
  'Hero did not find its file. It may skip approvals, or bring hooks that run outside the sandbox.';

/** No hook, MCP server or credential helper runs, and no transcript is written. */
const HEADLESS = [
  ...['--print', '--verbose', '--input-format=stream-json', '--output-format=stream-json'],
  ...['--no-session-persistence', '--strict-mcp-config', '--settings'],
  JSON.stringify({
    disableAllHooks: true,
    disableClaudeAiConnectors: true,
    ...{ apiKeyHelper: '', otelHeadersHelper: '', awsAuthRefresh: '', awsCredentialExport: '' },
    ...{ gcpAuthRefresh: '', proxyAuthHelper: '' },
  }),
];
/** With a key of its own, it has no cause to refresh the login that running sessions share. */
const OFFLINE = { ANTHROPIC_API_KEY: 'unused', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' };
const INITIALIZE = { type: 'control_request', request_id: 'hero', request: { subtype: 'initialize' } };

const listedSchema = z.object({
  name: z.string(),
  aliases: z.array(z.string()).optional(),
  description: z.string().default(''),
  menuDescription: z.string().optional(),
  argumentHint: z.string().catch(''),
  builtin: z.boolean().optional(),
  source: z.string().optional(),
});
type Listed = z.output<typeof listedSchema>;

const replySchema = z.object({
  response: z.object({ response: z.object({ commands: z.array(listedSchema) }) }),
});

/** One session's list. Claude Code is asked again only when a file has changed, or the list is old. */
export class CommandList {
  private known?: { stamp: string; at: number; listed: Promise<Listed[]> };

  constructor(private readonly context: RuntimeContext) {}

  async read(): Promise<AgentCommand[]> {
    const { env, session } = this.context;
    const files = await findCommandFiles(env, session.cwd);
    const settings = await Promise.all(settingsFiles(env, session.cwd).map(stampOf));
    const stamp = [...files.map((file) => file.stamp), ...settings].join('\n');
    if (this.known?.stamp !== stamp || performance.now() - this.known.at > LIST_LIFE_MS)
      this.known = { stamp, at: performance.now(), listed: askClaude(this.context) };

    try {
      return (await this.known.listed).flatMap((listed) => commandOf(listed, files) ?? []);
    } catch (cause) {
      this.known = undefined;
      throw new HeroError(
        'unavailable',
        'Claude Code did not list its commands. Try again, or run `hero doctor`.',
        { cause },
      );
    }
  }
}

async function askClaude({ env, session }: RuntimeContext): Promise<Listed[]> {
  const options = {
    cwd: session.cwd,
    env: { ...env, ...OFFLINE },
    timeout: TIMEOUT_MS,
    maxBuffer: OUTPUT_BYTES,
  };
  const asking = promisify(execFile)('claude', HEADLESS, options);
  asking.child.stdin?.on('error', () => {}).end(`${JSON.stringify(INITIALIZE)}\n`);
  const [reply] = (await asking).stdout.split('\n').flatMap((line) => parseJson(replySchema, line) ?? []);
  if (!reply) throw new Error('Its answer holds no list of commands.');
  return reply.response.response.commands;
}

function commandOf(listed: Listed, files: CommandFile[]): AgentCommand | undefined {
  const { name, aliases = [], builtin, source } = listed;
  const own = builtin
    ? []
    : files.filter(({ names }) => [name, ...aliases].some((each) => names.includes(each)));
  // Older releases mark neither built-in commands nor sources, so there only a file shows one to be the user's.
  const isUsers = own.length > 0 || (!builtin && source !== undefined);
  if (!TYPABLE_NAME.test(name) || !(isUsers || BUILT_IN_TASKS.includes(name))) return undefined;

  const warnings = isUsers && own.length === 0 ? [UNREAD] : own.flatMap((file) => file.warnings);
  return {
    name,
    aliases,
    description: listed.menuDescription ?? listed.description,
    hint: listed.argumentHint || undefined,
    warning: [...new Set(warnings)].join(' ') || undefined,
  };
}

/** The receipt that refuses a command, if it may not be typed. */
export function refusalOf(
  { name, args }: { name: string; args: string },
  commands: AgentCommand[],
): Receipt | undefined {
  if (!commands.some((command) => command.name === name)) return unknownCommand(name);
  const typed = asTyped(args).trim();
  if (/^\/[^\s/]*(\s|$)/.test(typed)) {
    const why = 'Claude Code would run the first argument as another command. Put a word before it.';
    return { status: 'refused', why };
  }
  if (name === 'code-review' && /(^|\s)(--)?ultra\b/i.test(typed))
    return { status: 'refused', why: 'An `ultra` review can cost money, so start it at the terminal.' };
  return undefined;
}
