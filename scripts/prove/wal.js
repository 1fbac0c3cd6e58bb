// SQLite's write-ahead log, as its documentation of the WAL-index format describes it.
import { readSync } from 'node:fs';

export const bytesOfLog = (frames, pageBytes) => 32 + frames * (24 + pageBytes);

/** From an open `-shm` file. The salt changes whenever the log starts over. */
export function logPosition(descriptor) {
  const header = Buffer.alloc(136);
  readSync(descriptor, header, 0, header.length, 0);
  return {
    pageBytes: header.readUInt16LE(14),
    frames: header.readUInt32LE(16),
    salt: header.toString('hex', 32, 40),
    /** SQLite syncs the log before it copies these frames into the database. */
    checkpointed: header.readUInt32LE(128),
  };
}
