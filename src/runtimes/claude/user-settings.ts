import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { configDirOf } from './paths.js';
import { parseJson } from './untrusted-file.js';

const settingsSchema = z.object({
  statusLine: z.looseObject({ command: z.string() }).optional().catch(undefined),
  disableAllHooks: z.boolean().optional().catch(undefined),
});

export interface UserSettings {
  statusLine?: z.output<typeof settingsSchema>['statusLine'];
  /** The file that switches hooks off, if one does. */
  hooksDisabledBy?: string;
}

/** The parts of the user's and the project's own settings that Hero's would displace. */
export async function readUserSettings(env: Record<string, string>, cwd: string): Promise<UserSettings> {
  const found: UserSettings = {};
  for (const path of settingsFiles(env, cwd)) {
    // Claude Code itself tells the user about a file that it cannot read.
    const bytes = await readFile(path).catch(() => undefined);
    const settings = parseJson(settingsSchema, new TextDecoder().decode(bytes));
    found.statusLine = settings?.statusLine ?? found.statusLine;
    if (settings?.disableAllHooks !== undefined)
      found.hooksDisabledBy = settings.disableAllHooks ? path : undefined;
  }
  return found;
}

/** The weakest first. In a linked worktree the main checkout's local settings count too. */
export function settingsFiles(env: Record<string, string>, cwd: string, checkout = cwd): string[] {
  const local = [...new Set([checkout, cwd])].map((folder) => join(folder, '.claude', 'settings.local.json'));
  return [join(configDirOf(env), 'settings.json'), join(cwd, '.claude', 'settings.json'), ...local];
}
