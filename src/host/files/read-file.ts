import { realpath } from 'node:fs/promises';
import { basename, relative, resolve } from 'node:path';
import type { Settings } from '../../config/settings.js';
import { codeOf, HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { straighten } from '../../domain/text.js';
import type { Redactor } from '../../policy/redaction.js';
import { privatePaths } from '../sandbox/private-paths.js';
import { redactFile } from './redact-file.js';
import { readExactly, type Unread } from './untrusted-file.js';

const MOST_MEGABYTES = 20;

const WHY_UNREAD: Record<Unread, string> = {
  folder: 'is a folder. Name a file in it, or pack it into an archive first.',
  special: 'is not a regular file.',
  linked: 'has a second name, which may lie outside the workspace. Copy it, and ask for the copy.',
  large: `is over the limit of ${MOST_MEGABYTES} MB. Compress it, or copy out the part that you need.`,
};

interface WorkspaceFile {
  name: string;
  /** Relative to the workspace. */
  path: string;
  content: Buffer;
  /** Whether something in it was hidden. */
  redacted: boolean;
}

/** Reads a regular file that really lies in the workspace `cwd`, redacted. Every refusal is a `HeroError`. */
export async function readWorkspaceFile(
  cwd: string,
  typed: string,
  { settings, redact }: { settings: Pick<Settings, 'paths' | 'files' | 'environment'>; redact: Redactor },
): Promise<WorkspaceFile> {
  const path = await locate(cwd, typed);
  const shown = relative(cwd, path) || '.';
  if ((await privatePaths(cwd, settings)).some((hidden) => isWithin(path, hidden))) {
    throw new HeroError('invalid_input', `\`${shown}\` holds settings or credentials, and is never sent.`);
  }

  const raw = await readExactly(path, MOST_MEGABYTES * 1e6).catch((cause: unknown) => {
    const text = `\`${shown}\` cannot be read (${codeOf(cause)}). Check that it is a regular file that you may read.`;
    throw new HeroError('invalid_input', text, { cause });
  });
  if (typeof raw === 'string') {
    throw new HeroError(
      raw === 'large' ? 'limit_reached' : 'invalid_input',
      `\`${shown}\` ${WHY_UNREAD[raw]}`,
    );
  }

  const content = await redactFile(raw, redact);
  if (!content) {
    const text = `\`${shown}\` holds a credential that Hero cannot take out of this kind of file. Save it as UTF-8 text, or remove the credential.`;
    throw new HeroError('invalid_input', text);
  }
  return { name: basename(path), path: shown, content, redacted: !content.equals(raw) };
}

/** What lies outside gets one answer, whether or not it exists. */
async function locate(cwd: string, typed: string): Promise<string> {
  for (const reading of readingsOf(typed)) {
    const path = await realpath(resolve(cwd, reading)).catch(() => undefined);
    if (path && isWithin(path, cwd)) return path;
  }
  throw new HeroError(
    'not_found',
    `There is no file \`${unwrap(typed).slice(0, 200)}\` in the workspace. Give a path from its top folder, \`${cwd}\`. Nothing outside it is sent, even through a link.`,
  );
}

/** The name as typed comes first, since a file may really have quotes in its name. */
export function readingsOf(typed: string): Set<string> {
  const bare = unwrap(typed);
  const unescaped = bare.replace(/\\(.)/g, '$1');
  // A phone starts a word with a capital, and ends a sentence with a full stop.
  const untidied = bare.replace(/^\p{Lu}/u, (letter) => letter.toLowerCase());
  const readings = [
    typed.trim(),
    bare,
    straighten(bare),
    unescaped,
    untidied,
    bare.replace(/(?<=\w)\.$/, ''),
  ];
  return new Set(readings.flatMap((reading) => [reading, reading.normalize('NFD')]));
}

function unwrap(typed: string): string {
  return typed
    .trim()
    .replace(/^["'`“”„‘’]+(.*[^"'`“”‘’])["'`“”‘’]+$/s, '$1')
    .trim();
}
