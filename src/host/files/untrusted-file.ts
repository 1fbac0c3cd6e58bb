import { constants } from 'node:fs';
import { type FileHandle, open, readlink } from 'node:fs/promises';
import type { z } from 'zod';
import { codeOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';

/** macOS 11 and later: no part of the path may be a link. Node has no name for it. */
const O_NOFOLLOW_ANY = 0x20000000;

/** Without O_NONBLOCK, opening a named pipe would wait for ever. */
const FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const NOT_A_FILE = new Set(['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO', 'EOPNOTSUPP', 'EACCES']);

/** Why a file was not read. */
export type Unread = 'folder' | 'special' | 'linked' | 'large';

/**
 * Reads the regular file that is at exactly this real path, while a session may be changing the folders above
 * it. Every check is made on the open file, so nothing can be swapped in afterwards.
 */
export async function readExactly(realPath: string, mostBytes: number): Promise<Buffer | Unread> {
  const noLinks = process.platform === 'darwin' ? O_NOFOLLOW_ANY : constants.O_NOFOLLOW;
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  const file = await open(realPath, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | noLinks);
  try {
    const found = await file.stat();
    if (!found.isFile()) return found.isDirectory() ? 'folder' : 'special';
    if (found.nlink > 1 || !(await isAt(file, realPath))) return 'linked';
    if (found.size > mostBytes) return 'large';

    const { buffer, bytesRead } = await file.read(Buffer.alloc(found.size), 0, found.size, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

/** Linux's O_NOFOLLOW covers only the last part of a path, but the kernel says what it opened. */
async function isAt(file: FileHandle, realPath: string): Promise<boolean> {
  return process.platform === 'darwin' || (await readlink(`/proc/self/fd/${file.fd}`)) === realPath;
}

interface Excerpt {
  bytes: Buffer;
  /** Of the whole file. */
  size: number;
  modifiedAt: number;
}

/** Up to `limit` bytes of a file that a session can write. Nothing for a link, or anything but a plain file. */
export async function readUntrusted(path: string, limit: number, offset = 0): Promise<Excerpt | undefined> {
  const file = await open(path, FLAGS).catch((error: unknown) => {
    if (!NOT_A_FILE.has(codeOf(error) ?? '')) throw error;
  });
  if (!file) return undefined;

  try {
    const stats = await file.stat();
    if (!stats.isFile()) return undefined;
    const buffer = Buffer.alloc(Math.max(0, Math.min(limit, stats.size - offset)));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, offset);
    return { bytes: buffer.subarray(0, bytesRead), size: stats.size, modifiedAt: stats.mtimeMs };
  } finally {
    await file.close();
  }
}

/** Like `readUntrusted`, for the last `limit` bytes. */
export async function readTail(path: string, limit: number): Promise<Excerpt | undefined> {
  const size = (await readUntrusted(path, 0))?.size ?? 0;
  return readUntrusted(path, limit, Math.max(0, size - limit));
}

export interface Lines {
  lines: { text: string; end: number }[];
  /** Where to go on from. It equals the offset given when there is nothing more. */
  end: number;
}

/** The next whole lines of a growing file. A line longer than `limit` is passed over in pieces. */
export async function readLines(path: string, limit: number, offset: number): Promise<Lines> {
  const slice = await readUntrusted(path, limit, offset);
  if (!slice) return { lines: [], end: offset };
  if (slice.size < offset) return { lines: [], end: 0 };

  const { bytes } = slice;
  const lines: Lines['lines'] = [];
  let start = 0;
  for (let stop = bytes.indexOf('\n'); stop >= 0; stop = bytes.indexOf('\n', start)) {
    lines.push({ text: bytes.toString('utf8', start, stop), end: offset + stop + 1 });
    start = stop + 1;
  }
  return { lines, end: offset + (start === 0 && bytes.length === limit ? limit : start) };
}

export async function readJson<Value>(schema: z.ZodType<Value>, path: string): Promise<Value | undefined> {
  const slice = await readUntrusted(path, 1024 * 1024);
  return parseJson(schema, slice?.bytes.toString());
}
