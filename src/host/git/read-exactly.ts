import { constants } from 'node:fs';
import { type FileHandle, open, readlink } from 'node:fs/promises';

/** macOS 11 and later: no part of the path may be a link. Node has no name for it. */
const O_NOFOLLOW_ANY = 0x20000000;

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
