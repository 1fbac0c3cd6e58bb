import { readFile } from 'node:fs/promises';
import { codeOf, messageOf } from '../domain/errors.js';
import type { Problem } from './problems.js';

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
