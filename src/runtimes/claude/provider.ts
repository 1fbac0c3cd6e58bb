import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import type { Finding } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { accessThrough, CLOUD_VARIABLES } from '../kit/provider.js';
import type { ProviderAccess } from '../kit/runtime.js';

const STATUS_TIMEOUT_MS = 30_000;
const MANAGED_FOLDER =
  process.platform === 'darwin' ? '/Library/Application Support/ClaudeCode' : '/etc/claude-code';

/** By the variable that switches Claude Code to a cloud. */
const CLOUDS = new Map([
  ['CLAUDE_CODE_USE_BEDROCK', CLOUD_VARIABLES.aws],
  ['CLAUDE_CODE_USE_MANTLE', CLOUD_VARIABLES.aws],
  ['CLAUDE_CODE_USE_ANTHROPIC_AWS', CLOUD_VARIABLES.aws],
  ['CLAUDE_CODE_USE_VERTEX', CLOUD_VARIABLES.google],
  ['CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD', CLOUD_VARIABLES.google],
  ['CLAUDE_CODE_USE_FOUNDRY', CLOUD_VARIABLES.azure],
]);
const OWN_CREDENTIALS = /^(ANTHROPIC_\w*(KEY|TOKEN|HEADERS)|CLAUDE_CODE_(OAUTH_TOKEN|CLIENT_KEY\w*))$/;

const settingsSchema = z.object({ env: z.record(z.string(), z.coerce.string()) });
const statusSchema = z.object({
  loggedIn: z.boolean(),
  authMethod: z.string(),
  apiProvider: z.string().optional(),
});
const failureSchema = z.object({ stdout: z.string() });

async function variablesIn(path: string): Promise<Record<string, string>> {
  const bytes = await readFile(path).catch(() => undefined);
  return parseJson(settingsSchema, new TextDecoder().decode(bytes))?.env ?? {};
}

/** Only the user's and the managed settings count. A repo's must not decide which of the user's keys it gets. */
export async function providerAccess(
  environment: Record<string, string>,
  managedFolder = MANAGED_FOLDER,
): Promise<ProviderAccess> {
  const saved = {
    ...(await variablesIn(join(claudeFolderOf(environment), 'settings.json'))),
    ...(await variablesIn(join(managedFolder, 'managed-settings.json'))),
  };
  const isOn = (name: string): boolean => /^(1|true|yes|on)$/i.test(saved[name] ?? environment[name] ?? '');
  const clouds = [...CLOUDS].flatMap(([name, variables]) => (isOn(name) ? variables : []));
  return accessThrough(
    [...Object.entries(environment), ...Object.entries(saved)],
    [OWN_CREDENTIALS, ...clouds],
  );
}

export async function checkLogin(env: Record<string, string>): Promise<Finding> {
  const subject = 'claude login';
  // The root folder has no project settings. It exits with 1 when it is not signed in.
  const options = { cwd: '/', env, timeout: STATUS_TIMEOUT_MS };
  const { stdout } = await promisify(execFile)('claude', ['auth', 'status', '--json'], options).catch(
    (error: unknown) => failureSchema.safeParse(error).data ?? { stdout: '' },
  );

  const status = parseJson(statusSchema, stdout);
  if (!status) {
    const detail = 'Claude Code did not say whether it is signed in.';
    return { level: 'warning', subject, detail, fix: 'Run `claude auth status` to see why.' };
  }
  if (!status.loggedIn) {
    const fix =
      "Run `claude auth login` as Hero's user, or put `ANTHROPIC_API_KEY` in Hero's .env and restart it.";
    return { level: 'problem', subject, detail: 'Claude Code is not signed in.', fix };
  }
  const detail =
    status.authMethod === 'third_party'
      ? `set to use ${status.apiProvider}, whose credentials only a prompt can try`
      : `signed in (${status.authMethod.replaceAll('_', ' ')})`;
  return { level: 'ok', subject, detail };
}
