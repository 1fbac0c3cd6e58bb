import { lstatSync, readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { isWithin } from '../../domain/folders.js';

/** All paths are real ones. What no rule names can be read, and cannot be written. */
export interface PathRules {
  /** Neither readable nor writable, with all that is in them. They need not exist. */
  hidden: string[];
  /** Openings in hidden folders. */
  readable: string[];
  writable: string[];
  /** Read-only, although they lie in a writable folder. A writable folder inside one stays writable. */
  frozen: string[];
}

/** The rule that names the deepest folder decides. */
export function mayRead(rules: PathRules, path: string): boolean {
  const openings = [...rules.readable, ...rules.writable].filter((folder) => isWithin(path, folder));
  return rules.hidden
    .filter((hidden) => isWithin(path, hidden))
    .every((hidden) => openings.some((opening) => opening.length > hidden.length));
}

export function mayWrite(rules: PathRules, path: string): boolean {
  // Most Macs ignore letter case, so `.Claude` would become `.claude`.
  const isFrozen = rules.frozen.some((frozen) => isWithin(path.toLowerCase(), frozen.toLowerCase()));
  return !isFrozen && mayRead(rules, path) && rules.writable.some((folder) => isWithin(path, folder));
}

/** The rules in the terms of sandbox-runtime, which Claude Code has built in. */
export type FilesystemConfig = Record<'denyRead' | 'allowRead' | 'allowWrite' | 'denyWrite', string[]>;

/** In sandbox-runtime `denyWrite` closes all that is in a folder, so what stands beside an opening is named instead. */
export function filesystemConfigOf({ hidden, readable, writable, frozen }: PathRules): FilesystemConfig {
  const denyWrite = frozen.flatMap((path) =>
    hasOpening(path, writable)
      ? readdirSync(path)
          .map((name) => join(path, name))
          .filter((entry) => !writable.includes(entry))
      : path,
  );
  return { denyRead: hidden, allowRead: readable, allowWrite: writable, denyWrite };
}

/**
 * For bubblewrap as sandbox-runtime calls it, where such a folder can be closed to later entries too. A hidden folder
 * that is made readable is mounted read-only, over the writable ones inside it. Hiding those once more opens them again.
 */
export function mountConfigOf({ hidden, readable, writable, frozen }: PathRules): FilesystemConfig {
  const opened = frozen.filter((path) => hasOpening(path, writable));
  const denyRead = [...hidden, ...opened];
  const allowRead = [...readable, ...opened];
  const covers = allowRead.filter(
    (path) => !writable.includes(path) && denyRead.some((folder) => isWithin(path, folder)),
  );
  denyRead.push(...writable.filter((path) => covers.some((cover) => isWithin(path, cover))));
  return {
    denyRead,
    allowRead,
    allowWrite: writable,
    denyWrite: frozen.filter((path) => !opened.includes(path)),
  };
}

function hasOpening(folder: string, writable: string[]): boolean {
  return writable.some((path) => path !== folder && isWithin(path, folder));
}

/** Where a write would land, also through a link whose target does not exist yet. */
export function realTarget(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!(error instanceof Error && 'code' in error && error.code === 'ENOENT')) throw error;
    const place = join(realTarget(dirname(path)), basename(path));
    const isLink = lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink();
    if (!isLink) return place;
    const target = readlinkSync(place);
    return realTarget(isAbsolute(target) ? target : `${dirname(place)}/${target}`);
  }
}
