import type { Context } from 'hono';

const CHUNK_BYTES = 64 * 1024;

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
  });
  return http.body(body, 200, {
    'Content-Type': type,
    'Content-Disposition': `attachment; filename="${name}"`,
  });
}
