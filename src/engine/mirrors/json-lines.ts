import { createReadStream } from 'node:fs';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';

/** Room for a prompt with several pasted images. A longer line is passed over. */
export const MAX_LINE_BYTES = 32 * 1024 * 1024;

export interface JsonLine {
  /** Nothing for a line that is too long, or is not JSON. */
  value: unknown;
  /** The offset of the next line. */
  end: number;
}

/** The finished lines of a growing file, from `offset` on. */
export async function* jsonLines(path: string, offset: number): AsyncGenerator<JsonLine> {
  const chunks: AsyncIterable<Buffer> = createReadStream(path, { start: offset });
  let pieces: Buffer[] = [];
  let length = 0;
  let end = offset;

  for await (let rest of chunks) {
    for (let stop = rest.indexOf('\n'); stop >= 0; stop = rest.indexOf('\n')) {
      length += stop + 1;
      end += length;
      const line =
        length > MAX_LINE_BYTES ? '' : Buffer.concat([...pieces, rest.subarray(0, stop)]).toString();
      [pieces, length, rest] = [[], 0, rest.subarray(stop + 1)];
      yield { value: parseJson(z.unknown(), line), end };
    }
    length += rest.length;
    if (length <= MAX_LINE_BYTES) pieces.push(rest);
  }
}
