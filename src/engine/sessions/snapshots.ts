import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import pLimit from 'p-limit';
import { codeOf, HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { DAY_MS } from '../../domain/time.js';

/** What one session may have waiting. */
const MOST_FILES = 50;
const MOST_BYTES = 100_000_000;

const IMAGES = 'images';

/** A snapshot this old has no thread to go to, and gives way to new ones. */
const STALE_MS = 7 * DAY_MS;

/** Private copies of the files on their way to a thread. Each lies in its session's folder until the thread has it. */
export class Snapshots {
  private readonly inTurn = pLimit(1);

  constructor(private readonly sessionsDir: string) {}

  /** Returns the snapshot's id. Saves take turns, so a burst cannot pass the limits. */
  save(sessionId: SessionId, content: Buffer): Promise<string> {
    return this.inTurn(async () => {
      const folder = this.folder(sessionId);
      await mkdir(folder, { recursive: true, mode: 0o700 });

      const sizes = [content.length];
      for (const id of await readdir(folder)) {
        const found = await stat(join(folder, id)).catch(() => undefined);
        if (found && found.mtimeMs > Date.now() - STALE_MS) sizes.push(found.size);
        else await this.discard(sessionId, id);
      }
      if (sizes.length > MOST_FILES || sizes.reduce((sum, size) => sum + size) > MOST_BYTES) {
        throw new HeroError(
          'limit_reached',
          'Too many files are still on their way to the thread. Try again once they are there; `hero doctor` says what holds them up.',
        );
      }

      const id = randomUUID();
      await writeFile(join(folder, id), content, { mode: 0o600, flag: 'wx' });
      return id;
    });
  }

  /** An image stays after the thread has it, for the dashboard, until newer ones take its place. */
  saveImage(sessionId: SessionId, content: Buffer): Promise<string> {
    return this.inTurn(async () => {
      const folder = join(this.sessionsDir, sessionId, IMAGES);
      await mkdir(folder, { recursive: true, mode: 0o700 });
      let room = MOST_BYTES - content.length;
      for (const [index, old] of (await readdir(folder)).sort().reverse().entries()) {
        room -= (await stat(join(folder, old))).size;
        if (room < 0 || index >= MOST_FILES - 1) await rm(join(folder, old));
      }

      const id = `${IMAGES}-${Date.now()}-${randomUUID()}`;
      await writeFile(join(folder, id), content, { mode: 0o600, flag: 'wx' });
      return id;
    });
  }

  read(sessionId: SessionId, id: string): Promise<Buffer | undefined> {
    const folder = id.startsWith(IMAGES) ? join(this.sessionsDir, sessionId, IMAGES) : this.folder(sessionId);
    return readFile(join(folder, basename(id))).catch((error: unknown) =>
      codeOf(error) === 'ENOENT' ? undefined : Promise.reject(error),
    );
  }

  /** Never fails: what stays behind goes with the session's folder. */
  async discard(sessionId: SessionId, id: string): Promise<void> {
    await rm(join(this.folder(sessionId), basename(id))).catch(() => {});
  }

  private folder(sessionId: SessionId): string {
    return join(this.sessionsDir, sessionId, 'outgoing');
  }
}
