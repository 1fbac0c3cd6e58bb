import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { Environment } from '../../config/user-folders.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { Definition, Manager } from './definition.js';
import { launchd } from './launchd.js';
import { systemd } from './systemd.js';

export const MANAGERS = { launchd, systemd };
export const PLATFORM_MANAGER = process.platform === 'darwin' ? 'launchd' : 'systemd';

export function isInstalled({ paths }: Manager): boolean {
  return paths.some((path) => existsSync(path));
}

export function installedManager(home: string, env: Environment): Manager | undefined {
  return Object.values(MANAGERS)
    .map((create) => create(home, env))
    .find(isInstalled);
}

/** A first install that fails leaves no file, so that nothing takes the service for installed. */
export async function install(manager: Manager, definition: Definition): Promise<void> {
  const isFirst = !isInstalled(manager);
  try {
    for (const { path, text } of manager.files(definition)) {
      await mkdir(dirname(path), { recursive: true });
      await writeFileAtomic(path, text, { mode: 0o644 });
    }
    await manager.load();
  } catch (cause) {
    if (isFirst) await uninstall(manager).catch(() => undefined);
    const other = `Without ${manager.name}, \`hero service install --manager cron\` prints a line for cron.`;
    throw new HeroError('unavailable', `Could not install the service. ${messageOf(cause)} ${other}`, {
      cause,
    });
  }
}

/** The files go even if the manager cannot be reached. */
export async function uninstall(manager: Manager): Promise<void> {
  try {
    await manager.unload();
  } catch (cause) {
    const text = `Removed the service's files, but the daemon may still run: ${messageOf(cause)}`;
    throw new HeroError('unavailable', text, { cause });
  } finally {
    for (const path of manager.paths) await rm(path, { force: true });
  }
  await manager.forget?.();
}
