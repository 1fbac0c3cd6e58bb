import { randomUUID } from 'node:crypto';
import { Duplex } from 'node:stream';
import type { Stream } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import { CHUNK_BYTES, type Methods } from '../protocol.js';
import { chunkSchema } from './schemas.js';

/** A file's reader holds it in memory, and other files wait behind it. */
const MOST_FILE_BYTES = 64 * 1024 * 1024;
const FILE_MS = 180_000;

type Ask = <Name extends keyof Methods>(
  method: Name,
  argument: Parameters<Methods[Name]>[0],
) => Promise<unknown>;

/** A machine's stream. Each chunk is asked for, so nothing piles up behind a reader that stalls. */
export async function openRemote(ask: Ask, stream: Stream): Promise<Duplex> {
  const id = randomUUID();
  await ask('open', { id, stream });
  let size = 0;
  async function next(): Promise<Buffer | null> {
    const bytes = Buffer.from(chunkSchema.parse(await ask('read', { id })).base64, 'base64');
    size += bytes.length;
    if (stream.name === 'file' && size > MOST_FILE_BYTES)
      throw new HeroError('not_found', 'That file is too large.');
    return bytes.length > 0 ? bytes : null;
  }
  const duplex = new Duplex({
    highWaterMark: CHUNK_BYTES,
    read() {
      next().then(
        (bytes) => this.push(bytes),
        (error: Error) => this.destroy(error),
      );
    },
    writev(chunks, done) {
      const base64 = Buffer.concat(chunks.map(({ chunk }) => chunk)).toString('base64');
      ask('write', { id, base64 }).then(() => done(), done);
    },
    destroy(error, done) {
      clearTimeout(deadline);
      ask('close', { id }).catch(() => {});
      done(error);
    },
  });
  const giveUp = (): unknown => duplex.destroy(new HeroError('not_found', 'That file takes too long.'));
  const deadline = stream.name === 'file' ? setTimeout(giveUp, FILE_MS).unref() : undefined;
  // Whoever only reads never ends the other direction.
  return duplex.on('end', () => duplex.destroy());
}
