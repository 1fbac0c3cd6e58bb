import { mkdir, realpath, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256 } from '../../domain/digest.js';
import { HeroError } from '../../domain/errors.js';

/** A letter may take four bytes, and a name 255. */
const NAME_LETTERS = 55;

interface AttachedFile {
  /** As its sender named it. */
  name: string;
  bytes: Buffer;
}

/** A name that means nothing to a shell or a prompt, and is not hidden. Its end, with the extension, is kept. */
export function safeName(name: string): string {
  const plain = name.normalize('NFC').replace(/[^\p{L}\p{N}._-]+/gu, '_');
  const end = [...plain].slice(-NAME_LETTERS).join('');
  return end.replace(/^[._-]+/, '') || 'file';
}

/**
 * Saves one message's files in a folder of their own inside `root`, a real path, and gives their paths.
 * Saving again with the same `key` replaces them.
 */
export async function saveAttachments(root: string, key: string, files: AttachedFile[]): Promise<string[]> {
  if (files.length === 0) return [];
  await mkdir(root, { recursive: true, mode: 0o700 });
  if ((await realpath(root)) !== root) {
    throw new HeroError(
      'unavailable',
      `\`${root}\` leads through a link, so no file was saved. Remove the link.`,
    );
  }
  const folder = join(root, sha256(key).slice(0, 8));
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { mode: 0o700 });

  const taken = new Set<string>();
  const paths: string[] = [];
  for (const file of files) {
    let name = safeName(file.name);
    // macOS does not tell names apart by their case.
    for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${copy}-${safeName(file.name)}`;
    taken.add(name.toLowerCase());
    await writeFile(join(folder, name), file.bytes, { flag: 'wx', mode: 0o600 });
    paths.push(join(folder, name));
  }
  return paths;
}
