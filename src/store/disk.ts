import { randomBytes } from 'node:crypto';
import { open, rm, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { codeOf } from '../domain/errors.js';

/** About this much of what a session said can be lost in a power cut. */
const SYNC_WITHIN_MS = 1000;
const CHECK_MS = 5000;
const CHECK_WHILE_FULL_MS = 1000;
/** With less free than this, the disk counts as full: a few commits and a hook's payload would not fit. */
const ROOM_BYTES = 512 * 1024;

interface DiskHooks {
  beforeSync(): void;
  /** The disk has room again. If this throws for want of room, it counts as full still. */
  onRoom(): void;
}

/** The disk under the database: whether commits have reached it, and whether it is full. */
export class Disk {
  isFull = false;
  private readonly listeners = new Set<() => void>();
  private readonly inTurn = pLimit(1);
  /** A sync that has yet to reach the disk, and so will cover whatever is committed now. */
  private nextSync?: Promise<void>;
  private hooks?: DiskHooks;
  private syncTimer?: NodeJS.Timeout;
  private timer?: NodeJS.Timeout;

  constructor(private readonly database: string) {}

  /** For the daemon alone. From now on a full disk is noticed. */
  watch(hooks: DiskHooks): void {
    this.hooks = hooks;
    this.checkIn(CHECK_MS);
  }

  close(): void {
    this.hooks = undefined;
    clearTimeout(this.timer);
    clearTimeout(this.syncTimer);
  }

  /** Resolves when all that was committed before the call would survive a power cut. */
  sync(): Promise<void> {
    this.hooks?.beforeSync();
    this.nextSync ??= this.inTurn(() => this.syncLog());
    return this.nextSync;
  }

  syncSoon(): void {
    this.syncTimer ??= setTimeout(() => {
      this.syncTimer = undefined;
      this.sync().catch((error: unknown) => this.noteWriteError(error));
    }, SYNC_WITHIN_MS).unref();
  }

  /** Calls back each second while the disk is full, and once when it has room again. The listener must not throw. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  noteWriteError(error: unknown): void {
    if (this.isFull || !isDiskFull(error)) return;
    this.isFull = true;
    this.checkIn(0);
  }

  /** SQLite takes no lock on its write-ahead log, so opening and closing that file drops none. */
  private async syncLog(): Promise<void> {
    const log = await open(`${this.database}-wal`).finally(() => {
      this.nextSync = undefined;
    });
    await log.datasync().finally(() => log.close());
  }

  private checkIn(ms: number): void {
    clearTimeout(this.timer);
    if (this.hooks) this.timer = setTimeout(() => void this.check(), ms).unref();
  }

  private async check(): Promise<void> {
    const wasFull = this.isFull;
    try {
      await this.probe();
      if (wasFull) {
        this.hooks?.onRoom();
        this.isFull = false;
      }
    } catch (error) {
      this.isFull ||= isDiskFull(error);
    }
    this.checkIn(this.isFull ? CHECK_WHILE_FULL_MS : CHECK_MS);
    if (this.hooks && (wasFull || this.isFull)) for (const listener of this.listeners) listener();
  }

  /** The database can go on reusing its log on a disk where the sessions' own files no longer grow. */
  private async probe(): Promise<void> {
    const home = dirname(this.database);
    const { bavail, bsize } = await statfs(home);
    if (!this.isFull && bavail * bsize >= ROOM_BYTES) return;
    const file = join(home, 'disk-probe');
    await writeFile(file, randomBytes(ROOM_BYTES), { mode: 0o600 }).finally(() => rm(file, { force: true }));
  }
}

/** Whether a write failed for want of room. SQLite reports a quota or a limit on a file's size as an I/O error. */
export function isDiskFull(error: unknown): boolean {
  return /^(SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE)|ENOSPC|EDQUOT|EFBIG)$/.test(codeOf(error) ?? '');
}
