import { constants, open, readFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';
import { type Problem, readTextFile, settingsError } from './problems.js';
import { personalRepo } from './repos.js';
import type { Settings } from './settings.js';
import { appendTomlItem, removeTomlValue, setTomlValue, type TomlValue } from './toml-edit.js';
import { parseTomlFile, type TomlFile } from './toml-file.js';

/** By key. `null` removes one, which brings its default back. */
type Changes = Record<string, TomlValue | null>;
type Site = Pick<Settings, 'files' | 'repos'>;

const inTurn = pLimit(1);

/** Changes keys of `[personal]`. */
export function editPersonal({ files, repos }: Site, changes: Changes): Promise<string> {
  return editFile(files, (before, parse) => {
    let text = before;
    for (const [key, value] of Object.entries(changes)) {
      text =
        value === null
          ? removeTomlValue(text, ['personal', key])
          : setTomlValue(text, ['personal'], key, value);
      parse(text);
    }
    const problems: Problem[] = [];
    personalRepo(parse(text), repos, problems);
    if (problems.length > 0) throw settingsError(problems);
    return text;
  });
}

/** Adds to `allowed_domains` of a repo, or else of `[defaults]`. Idempotent. */
export function addAllowedDomains(
  files: Pick<Site['files'], 'toml'>,
  domains: string[],
  repo?: string,
): Promise<string> {
  return editFile(files, (before, parse) => {
    const { defaults, repos } = parse(before);
    const name = [...repos.keys()].find((each) => each.toLowerCase() === repo?.toLowerCase()) ?? repo;
    const listed = (name ? repos.get(name) : defaults)?.allowed_domains ?? [];
    const table = name ? ['repos', name] : ['defaults'];
    return domains
      .filter((domain) => !listed.includes(domain))
      .reduce((text, domain) => appendTomlItem(text, table, 'allowed_domains', domain), before);
  });
}

/** Makes the change and touches no other byte of hero.toml, or does nothing at all. Resolves with the file's path. */
function editFile(
  files: Pick<Site['files'], 'toml'>,
  change: (text: string, parse: (text: string) => TomlFile) => string,
): Promise<string> {
  return inTurn(async () => {
    const { path, text: before } = await tomlInForce(files.toml);
    checked(path, before);
    const text = change(before, (draft) => checked(path, draft));
    checked(path, text);
    try {
      if (text !== before) await overwrite(path, Buffer.from(text));
    } catch (cause) {
      const why = codeOf(cause) ?? messageOf(cause);
      throw new HeroError('unavailable', `Cannot write ${path} (${why}). Check its folder's permissions.`, {
        cause,
      });
    }
    return path;
  });
}

/** In place, because a running sandbox protects the file and not its name. */
async function overwrite(path: string, content: Buffer): Promise<void> {
  const file = await open(path, constants.O_RDWR | constants.O_CREAT);
  try {
    // A full disk refuses the room while the old text is still whole.
    const { size } = await file.stat();
    if (content.length > size) await file.write('\n'.repeat(content.length - size), size);
    await file.write(content, 0, content.length, 0);
    await file.truncate(content.length);
    await file.sync();
  } finally {
    await file.close();
  }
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
