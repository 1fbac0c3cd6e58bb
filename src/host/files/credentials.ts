import { setImmediate as nextTurn } from 'node:timers/promises';

/** Redaction blocks the event loop, so a file is searched in slices. They overlap by more than a token's length. */
const SLICE_BYTES = 128 * 1024;
const OVERLAP_BYTES = 8 * 1024;

/** Searches text in slices, and gives way to the event loop between them. */
export async function holdsCredential(bytes: Buffer, redact: (text: string) => string): Promise<boolean> {
  // Git's test for a file that is not text.
  if (bytes.subarray(0, 8000).includes(0)) return false;
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
    const text = bytes.toString('utf8', at, at + SLICE_BYTES + OVERLAP_BYTES);
    if (redact(text) !== text) return true;
    await nextTurn();
  }
  return false;
}
