import { readFile } from 'node:fs/promises';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';

/** A mistake in the settings. */
export interface Problem {
  /** A file's path, or `environment`. */
  source: string;
  /** Names the setting, and says how to fix it. */
  message: string;
}

/** A token that was pasted into the wrong setting must not reach a log through the complaint about it. */
const TOKEN = /\b(xox[a-z]|xapp|sk)[-.][\w.-]+/gi;

export function hideTokens(text: string): string {
  return text.replace(TOKEN, '$1-…');
}

export function settingsError(problems: Problem[]): HeroError {
  const count = problems.length === 1 ? 'a problem' : `${problems.length} problems`;
  const lines = problems.map(({ source, message }) => `  - ${source}: ${hideTokens(message)}`);
  return new HeroError('invalid_settings', [`Hero's settings have ${count}:`, ...lines].join('\n'));
}

/** A settings file's text, without a BOM. Undefined when it is absent, or unreadable, which adds a problem. */
export async function readTextFile(path: string, problems: Problem[]): Promise<string | undefined> {
  const notUtf8 = { source: path, message: 'This file is not UTF-8 text. Save it again as UTF-8.' };
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    if (!text.includes('\0')) return text;
    problems.push(notUtf8);
  } catch (error) {
    const code = codeOf(error);
    // Python's virtual environments are often folders named .env.
    if (code === 'ENOENT' || code === 'ENOTDIR' || code === 'EISDIR') return undefined;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') problems.push(notUtf8);
    else problems.push({ source: path, message: `Make this file readable: ${messageOf(error)}.` });
  }
  return undefined;
}
