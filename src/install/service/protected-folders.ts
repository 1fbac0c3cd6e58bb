import { join } from 'node:path';
import { realPathSoFar } from '../../config/paths.js';
import { type Environment, homeOf } from '../../config/user-folders.js';
import { isWithin } from '../../domain/folders.js';
import type { Definition } from './definition.js';

/** macOS asks for consent to these for each app. The last two are iCloud Drive and other cloud drives. */
const IN_HOME = ['Desktop', 'Documents', 'Downloads', 'Library/Mobile Documents', 'Library/CloudStorage'];
/** Removable and network volumes. */
const VOLUMES = '/Volumes';

/**
 * A job of launchd or cron does not inherit the consent that Terminal has. Whether Node has its own cannot be told
 * from here, so this only warns. `folders` are those that the daemon works in.
 */
export function protectedFolderWarning(
  { cwd, command }: Definition,
  folders: string[],
  env: Environment,
): string[] {
  // The usual file system ignores letter case.
  const comparable = (path: string): string => realPathSoFar(path).toLowerCase();
  const guarded = [...IN_HOME.map((name) => join(homeOf(env), name)), VOLUMES].map(comparable);
  const [node] = command;
  const needed = new Set([cwd, command.at(-1) ?? node, ...folders]);
  const found = [...needed].filter((path) => guarded.some((folder) => isWithin(comparable(path), folder)));
  if (found.length === 0) return [];

  return [
    'macOS protects these, and a service may get "Operation not permitted" there although your terminal does not:',
    ...found.map((path) => `  ${path}`),
    `Move them to a folder such as ~/src, or give ${realPathSoFar(node)} Full Disk Access in System Settings, under Privacy & Security.`,
  ];
}
