import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import { parseJson } from '../../domain/json.js';

const settingsSchema = z.object({
  statusLine: z.looseObject({ command: z.string() }).optional().catch(undefined),
  sandbox: z.object({ enabled: z.boolean() }).optional().catch(undefined),
  disableAllHooks: z.boolean().optional().catch(undefined),
});

export interface UserSettings {
  statusLine?: z.output<typeof settingsSchema>['statusLine'];
  /** The file that switches hooks off, if one does. */
  hooksDisabledBy?: string;
  hasSandbox?: boolean;
}

/** The parts of the user's and the project's own settings that Hero's would displace. */
export async function readUserSettings(env: Record<string, string>, cwd: string): Promise<UserSettings> {
  const found: UserSettings = {};
  for (const path of settingsFiles(env, cwd)) {
    const settings = await readSettings(settingsSchema, path);
    found.statusLine = settings?.statusLine ?? found.statusLine;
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
export async function readSettings<Value>(
  schema: z.ZodType<Value>,
  path: string,
): Promise<Value | undefined> {
  return parseJson(schema, new TextDecoder().decode(await readFile(path).catch(() => undefined)));
}
