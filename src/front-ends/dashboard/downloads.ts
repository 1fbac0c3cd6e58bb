import type { Context } from 'hono';

const CHUNK_BYTES = 64 * 1024;
/** What a spreadsheet takes for the start of a formula, also in full width or after white space. */
const FORMULA = /^(?:\s*[=+\-@＝＋－＠]|[\t\r\n])/;

/** A download that is read only as fast as the browser takes it. `name` must be plain ASCII. */
export function attachment(
  http: Context,
  name: string,
  type: string,
  source: AsyncIterable<string | Buffer>,
): Response {
  const pieces = source[Symbol.asyncIterator]();
  const body = new ReadableStream<Uint8Array>({
    async pull(stream) {
      const chunk: Buffer[] = [];
      for (let bytes = 0; bytes < CHUNK_BYTES; ) {
        const { done, value } = await pieces.next();
        if (done) {
          stream.enqueue(Buffer.concat(chunk));
          return stream.close();
        }
        chunk.push(Buffer.from(value));
        bytes += Buffer.byteLength(value);
      }
      stream.enqueue(Buffer.concat(chunk));
    },
    cancel: async () => void (await pieces.return?.()),
  });
  return http.body(body, 200, {
    'Content-Type': type,
    'Content-Disposition': `attachment; filename="${name}"`,
  });
}

/** One line of RFC 4180. A cell that a spreadsheet would run gets an apostrophe in front. */
export function csvLine(cells: string[]): string {
  const quoted = cells.map((cell) => `"${(FORMULA.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"`);
  return `${quoted.join(',')}\r\n`;
}
