import { readFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import writeFileAtomic from 'write-file-atomic';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';
import { type Problem, readTextFile, settingsError } from './problems.js';
import { personalRepo } from './repos.js';
import type { Settings } from './settings.js';
import { removeTomlValue, setTomlValue, type TomlValue } from './toml-edit.js';
import { parseTomlFile, type TomlFile } from './toml-file.js';

/** By key. `null` removes one, which brings its default back. */
type Changes = Record<string, TomlValue | null>;
type Site = Pick<Settings, 'files' | 'repos'>;

const inTurn = pLimit(1);

/** Changes keys of `[personal]` and no other byte of hero.toml, or nothing at all. Resolves with the file's path. */
export function editPersonal(site: Site, changes: Changes): Promise<string> {
  return inTurn(() => apply(site, changes));
}

async function apply({ files, repos }: Site, changes: Changes): Promise<string> {
  const { path, text: before } = await tomlInForce(files.toml);
  checked(path, before);

  let text = before;
  for (const [key, value] of Object.entries(changes)) {
    text =
      value === null
        ? removeTomlValue(text, ['personal', key])
        : setTomlValue(text, ['personal'], key, value);
    checked(path, text);
  }
  const problems: Problem[] = [];
  personalRepo(checked(path, text), repos, problems);
  if (problems.length > 0) throw settingsError(problems);

  try {
    if (text !== before) await writeFileAtomic(path, text);
  } catch (cause) {
    const why = codeOf(cause) ?? messageOf(cause);
    throw new HeroError('unavailable', `Cannot write ${path} (${why}). Check its folder's permissions.`, {
      cause,
    });
  }
  return path;
}

function checked(path: string, text: string): TomlFile {
  const problems: Problem[] = [];
  const toml = parseTomlFile(path, text.replace(/^\ufeff/, ''), problems);
  if (problems.length > 0) throw settingsError(problems);
  return toml;
}

/** The first file that exists, with its BOM if it has one. A new file goes in the last place, Hero's home. */
async function tomlInForce(paths: string[]): Promise<{ path: string; text: string }> {
  for (const path of paths) {
    const problems: Problem[] = [];
    const exists = (await readTextFile(path, problems)) !== undefined;
    if (problems.length > 0) throw settingsError(problems);
    if (exists) return { path, text: await readFile(path, 'utf8') };
  }
  return { path: paths.at(-1) ?? 'hero.toml', text: '' };
}
