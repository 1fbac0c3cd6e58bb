import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import type { z } from 'zod';
import { codeOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';

/** Without O_NONBLOCK, opening a named pipe would wait for ever. */
const FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const NOT_A_FILE = new Set(['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO', 'EOPNOTSUPP', 'EACCES']);

export interface Excerpt {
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
