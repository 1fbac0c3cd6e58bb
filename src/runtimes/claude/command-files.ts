// The Markdown files behind the user's commands and skills. Claude Code's own list leaves out what they may do unasked.

import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import { oneLine } from '../../domain/text.js';
import { readJson, readUntrusted } from '../../host/files/untrusted-file.js';

/** It also ends a loop of links. */
const MAX_DEPTH = 4;
const FILE_BYTES = 64 * 1024;
const TOOLS_CHARS = 200;

/** It runs to the end of what was read, if that comes first. */
const FRONT_MATTER = /^\s*---\s*\n(.*?)(?:\n---|$)/s;
// Claude Code takes front matter that is not valid YAML, so keys are looked for wherever they might stand.
const NAME = /^name:\s*["']?([^"'\s]+)/m;
const HOOKS = /(^|[{,?])[ \t]*["']?hooks["']?\s*:/m;
const ALLOWED_TOOLS = /(?:^|[{,?])[ \t]*["']?allowed-tools["']?\s*:(.*(?:\n[ \t-].*)*)/m;

const pluginsSchema = z.object({
  plugins: z.record(z.string(), z.array(z.object({ installPath: z.string() }))),
});

export interface CommandFile {
  /** Those that it may be listed under. */
  names: string[];
  warnings: string[];
  /** It changes with the file. */
  stamp: string;
}

/** The files of the user, of the project and the folders above it, and of installed plugins. */
export async function findCommandFiles(env: Record<string, string>, cwd: string): Promise<CommandFile[]> {
  const home = claudeFolderOf(env);
  const installed = await readJson(pluginsSchema, join(home, 'plugins', 'installed_plugins.json'));
  const roots = new Map([[home, '']]);
  for (let folder = cwd; folder !== dirname(folder); folder = dirname(folder))
    roots.set(join(folder, '.claude'), '');
  for (const [id, installs] of Object.entries(installed?.plugins ?? {}))
    for (const { installPath } of installs) roots.set(installPath, `${id.split('@')[0]}:`);

  const files: CommandFile[] = [];
  for (const [root, prefix] of roots)
    for (const kind of ['commands', 'skills']) files.push(...(await filesIn(join(root, kind), prefix, [])));
  return files;
}

/** A folder with a SKILL.md is one skill. Any other folder's name goes before those of its commands. */
async function filesIn(folder: string, prefix: string, parents: string[]): Promise<CommandFile[]> {
  const entries = await readdir(folder).catch((): string[] => []);
  if (entries.includes('SKILL.md')) return readCommandFile(join(folder, 'SKILL.md'), prefix, parents);

  const found = entries.map((entry) => {
    const path = join(folder, entry);
    if (entry.endsWith('.md')) return readCommandFile(path, prefix, [...parents, entry.slice(0, -3)]);
    return parents.length < MAX_DEPTH ? filesIn(path, prefix, [...parents, entry]) : [];
  });
  return (await Promise.all(found)).flat();
}

async function readCommandFile(path: string, prefix: string, parts: string[]): Promise<CommandFile[]> {
  const file = await readUntrusted(await realpath(path).catch(() => path), FILE_BYTES);
  if (!file) return [];
  const frontMatter = FRONT_MATTER.exec(file.bytes.toString())?.[1] ?? '';
  const names = [parts.join(':'), ...(NAME.exec(frontMatter)?.slice(1) ?? [])].map((name) => prefix + name);

  const tools = ALLOWED_TOOLS.exec(frontMatter)?.[1]
    ?.replace(/\n[ \t]*-/g, ' ')
    .replaceAll('`', "'");
  const allowed = oneLine(tools ?? '', TOOLS_CHARS);
  const warnings = [
    ...(HOOKS.test(frontMatter) ? ['It brings hooks, which run outside the sandbox.'] : []),
    ...(allowed && allowed !== '[]' ? [`It may use \`${allowed}\` without asking.`] : []),
  ];
  return [{ names, warnings, stamp: `${path} ${file.size} ${file.modifiedAt}` }];
}

/** It changes with the file, and is empty while there is none. */
export async function stampOf(path: string): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  return found ? `${path} ${found.size} ${found.mtimeMs}` : '';
}
