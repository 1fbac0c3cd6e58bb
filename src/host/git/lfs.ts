// Git LFS without its filter, which would run with the repo's settings.

import { createHash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { copyFile, lstat, mkdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { assertNoLinks } from './refs.js';
import type { ShadowRepo } from './shadow-repo.js';

export const MOST_POINTER_BYTES = 1024;
const VERSION = 'version https://git-lfs.github.com/spec/v1';
const POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\noid sha256:([0-9a-f]{64})\nsize \d+$/gm;

/** The object that a file stands for, if it is a pointer. */
export function objectIdIn(content: Buffer): string | undefined {
  if (content.length > MOST_POINTER_BYTES) return undefined;
  return [...content.toString().matchAll(POINTER)].find(({ index }) => index === 0)?.[1];
}

/** Where an object lies, from a git folder. */
export function objectPath(id: string): string {
  return join('lfs', 'objects', id.slice(0, 2), id.slice(2, 4), id);
}

/** What git keeps in place of an LFS file with this content. */
export async function pointerTo(content: Buffer): Promise<Buffer> {
  if (content.length === 0 || objectIdIn(content)) return content;
  const id = Buffer.from(await crypto.subtle.digest('SHA-256', new Uint8Array(content))).toString('hex');
  return Buffer.from(`${VERSION}\noid sha256:${id}\nsize ${content.length}\n`);
}

/** Stores a file's content in the repo's LFS folder, and gives its pointer. */
export async function storeObject(commonDir: string, content: Buffer): Promise<Buffer> {
  const pointer = await pointerTo(content);
  const id = pointer !== content && objectIdIn(pointer);
  if (!id) return content;
  assertNoLinks(commonDir, [objectPath(id)]);
  await mkdir(dirname(join(commonDir, objectPath(id))), { recursive: true });
  await writeFileAtomic(join(commonDir, objectPath(id)), content);
  return pointer;
}

/** The objects that the files of these commits point to. `range` is as for `git rev-list`. */
export async function objectsIn(shadow: ShadowRepo, range: string[]): Promise<string[]> {
  const small = ['--objects', '--no-object-names', `--filter=blob:limit=${MOST_POINTER_BYTES}`];
  const objects = await shadow.ask(['rev-list', ...small, ...range]);
  const kinds = await shadow.ask(['cat-file', '--batch-check=%(objecttype) %(objectname)'], {
    input: objects && `${objects}\n`,
  });
  const input = [...kinds.matchAll(/^blob (\w+)$/gm)].map(([, id]) => `${id}\n`).join('');
  const blobs = await shadow.ask(['cat-file', '--batch'], { input });
  return [...new Set([...blobs.matchAll(POINTER)].flatMap(([, id]) => id ?? []))];
}

/**
 * Copies one of the repo's objects to `target`. False if the repo lacks it. A session could have put a link to any
 * file under its name, so the copy's hash is checked.
 */
export async function copyObject(commonDir: string, id: string, target: string): Promise<boolean> {
  const source = join(commonDir, objectPath(id));
  if (!(await lstat(source).catch(() => undefined))?.isFile()) return false;
  await mkdir(dirname(target), { recursive: true });
  await copyFile(source, target, constants.COPYFILE_FICLONE);
  if ((await idOfFile(target)) === id) return true;
  await rm(target);
  return false;
}

export async function idOfFile(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest('hex');
}
