import { unwatchFile, watchFile } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { HeroError, messageOf } from '../domain/errors.js';
import { type LoadOptions, loadSettings } from './load.js';
import type { Settings } from './settings.js';

interface SettingsListener {
  /** The settings differ from the last good ones, or are good again after an error. */
  onChange(settings: Settings): void;
  /** An edit was refused. The last good settings stay in force. */
  onError(error: HeroError): void;
}

const POLL_MS = 500;
/** Editors empty or move a file before they write it. Reading then would drop its limits for a moment. */
const SETTLE_MS = 200;

/**
 * Reloads when hero.toml changes. Only repos, watches and `personal` are replaced: tokens, ports and users stay as they started.
 * It watches paths with `stat`, because file events miss a file that is replaced, linked, or not there yet.
 */
export function watchSettings(initial: Settings, options: LoadOptions, listener: SettingsListener) {
  let current = initial;
  let failing = false;
  let edits = 0;
  const watched = new Set<string>();
  let timer: NodeJS.Timeout | undefined;

  async function reload(edit: number): Promise<void> {
    try {
      const { repos, personal, watches } = await loadSettings(options);
      const next = { ...initial, repos, personal, watches };
      if (edit !== edits || (!failing && isDeepStrictEqual(next, current))) return;
      current = next;
      watchPaths();
      failing = false;
    } catch (cause) {
      if (edit !== edits) return;
      failing = true;
      return listener.onError(
        cause instanceof HeroError ? cause : new HeroError('invalid_settings', messageOf(cause), { cause }),
      );
    }
    listener.onChange(current);
  }

  function onEdit(): void {
    clearTimeout(timer);
    timer = setTimeout(reload, SETTLE_MS, ++edits).unref();
  }

  /** A repo's folder that comes back may have another real path. */
  function watchPaths(): void {
    const missing = current.repos.filter((repo) => repo.missing).map(({ path }) => path);
    for (const path of [...initial.files.toml, ...missing].filter((path) => !watched.has(path))) {
      watched.add(path);
      watchFile(path, { interval: POLL_MS, persistent: false }, onEdit);
    }
  }

  watchPaths();
  // The file may have changed since `initial` was read.
  onEdit();

  return {
    /** The last good settings. */
    current: () => current,
    close() {
      edits++;
      clearTimeout(timer);
      for (const path of watched) unwatchFile(path, onEdit);
    },
  };
}
