// The agents' sandboxes take a path with `[`, `*` or `?` for a pattern, and have no way to quote it.

import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256 } from '../../domain/digest.js';
import { codeOf } from '../../domain/errors.js';

const PATTERN_CHARACTERS = /[*?[\]]/g;
const UP_TO_THE_LAST = /^(.*[*?[\]][^/]*)(.*)$/s;

/** A pattern that matches this path, and hardly anything else. */
export function patternFor(path: string): string {
  return path.replace(PATTERN_CHARACTERS, '?');
}

/** The same paths, by way of links in `folder` where they would pass for patterns. The session must not write there. */
export function literalPaths(paths: string[], folder: string): Promise<string[]> {
  return Promise.all(
    paths.map(async (path) => {
      const [, target, rest = ''] = UP_TO_THE_LAST.exec(path) ?? [];
      if (!target) return path;
      const link = join(folder, `link-${sha256(target).slice(0, 12)}`);
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await symlink(target, link).catch(
        (error: unknown) => codeOf(error) === 'EEXIST' || Promise.reject(error),
      );
      return link + rest;
    }),
  );
}
