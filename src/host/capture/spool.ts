import { open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../domain/errors.js';

const DOWNLOAD_SLICE_BYTES = 256 * 1024;

export interface Slice {
  /** Later than was asked for when the ring has dropped the bytes in between. */
  offset: number;
  bytes: Buffer;
}

/** The first bytes that the ring holds at or after `from`, if any. */
export async function readSlice(spoolDir: string, from: number, limit: number): Promise<Slice | undefined> {
  const starts = await segmentStarts(spoolDir);
  const first = starts.findLastIndex((start) => start <= from);

  for (const start of starts.slice(Math.max(first, 0))) {
    const offset = Math.max(from, start);
    const file = await open(join(spoolDir, String(start))).catch(ignoreMissing);
    if (!file) continue;
    try {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(limit), 0, limit, offset - start);
      if (bytesRead > 0) return { offset, bytes: buffer.subarray(0, bytesRead) };
    } finally {
      await file.close();
    }
  }
  return undefined;
}

/** The offset that the next byte will have. */
export async function spoolEnd(spoolDir: string): Promise<number> {
  const last = (await segmentStarts(spoolDir)).at(-1);
  if (last === undefined) return 0;
  const segment = await stat(join(spoolDir, String(last))).catch(ignoreMissing);
  return last + (segment?.size ?? 0);
}

/** The raw bytes that the ring holds now, oldest first. It ends even if the program keeps writing. */
export async function* readSpool(spoolDir: string): AsyncIterable<Buffer> {
  const end = await spoolEnd(spoolDir);
  for (let offset = 0; offset < end; ) {
    const slice = await readSlice(spoolDir, offset, DOWNLOAD_SLICE_BYTES);
    if (!slice) return;
    yield slice.bytes;
    offset = slice.offset + slice.bytes.length;
  }
}

async function segmentStarts(spoolDir: string): Promise<number[]> {
  const names = (await readdir(spoolDir).catch(ignoreMissing)) ?? [];
  return names
    .filter((name) => /^\d+$/.test(name))
    .map(Number)
    .sort((a, b) => a - b);
}

/** The writer removes old segments whenever it likes. */
function ignoreMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
}
