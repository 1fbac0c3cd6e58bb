import { randomBytes } from 'node:crypto';
import { open, rm, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { HERO } from '../domain/actor.js';
import { SharedRead } from '../domain/async.js';
import type { Journal } from '../engine/journal/journal.js';
import { HeadFile } from '../engine/journal/rollback.js';
import { isDiskFull } from './database.js';

/** About this much of what a session said can be lost in a power cut. */
const SYNC_WITHIN_MS = 1000;
const CHECK_MS = 5000;
const CHECK_WHILE_FULL_MS = 1000;
/** With less free than this, the disk counts as full: a few commits and a hook's payload would not fit. */
const ROOM_BYTES = 512 * 1024;
const MAX_DEFERRED_ENTRIES = 1000;

/** The disk under the database: whether commits have reached it, and whether it is full. */
export class Disk {
  isFull = false;
  private readonly listeners = new Set<() => void>();
  private readonly deferred: Parameters<Journal['append']>[] = [];
  private readonly syncs = new SharedRead(() => this.syncLog());
  private headFile?: HeadFile;
  private syncTimer?: NodeJS.Timeout;
  private timer?: NodeJS.Timeout;
  private watching = false;

  constructor(
    private readonly database: string,
    private readonly journal: Journal,
  ) {}

  /** For the daemon alone. From now on the journal's head is noted outside the database, and a full disk is noticed. */
  watch(): void {
    this.watching = true;
    this.headFile = new HeadFile(this.database);
    this.noteHead();
    this.journal.subscribe(() => {
      this.noteHead();
      this.syncTimer ??= setTimeout(() => this.syncUnasked(), SYNC_WITHIN_MS).unref();
    });
    this.checkIn(CHECK_MS);
  }

  close(): void {
    this.noteHead();
    this.watching = false;
    clearTimeout(this.timer);
    clearTimeout(this.syncTimer);
    this.headFile?.close();
  }

  /** Resolves when all that was committed before the call would survive a power cut. */
  sync(): Promise<void> {
    this.noteHead();
    return this.syncs.request();
  }

  /** Appends an audit entry. On a full disk it waits in memory, so that what needs no room can still be done. */
  audit(...entry: Parameters<Journal['append']>): void {
    try {
      this.journal.append(...entry);
    } catch (error) {
      if (!isDiskFull(error) || this.deferred.length >= MAX_DEFERRED_ENTRIES) throw error;
      this.deferred.push(entry);
    }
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

  private noteHead(): void {
    try {
      if (this.watching) this.headFile?.write({ ...this.journal.last(), at: Date.now() });
    } catch {
      // An old head raises no false alarm.
    }
  }

  private syncUnasked(): void {
    this.syncTimer = undefined;
    this.sync().catch((error: unknown) => this.noteWriteError(error));
  }

  /** SQLite takes no lock on its write-ahead log, so opening and closing that file drops none. */
  private async syncLog(): Promise<void> {
    const log = await open(`${this.database}-wal`);
    await log.datasync().finally(() => log.close());
  }

  private checkIn(ms: number): void {
    clearTimeout(this.timer);
    if (this.watching) this.timer = setTimeout(() => void this.check(), ms).unref();
  }

  private async check(): Promise<void> {
    const wasFull = this.isFull;
    try {
      await this.probe();
      if (!this.watching) return;
      if (wasFull) {
        this.storeDeferred();
        this.isFull = false;
      }
    } catch (error) {
      this.isFull ||= isDiskFull(error);
    }
    this.checkIn(this.isFull ? CHECK_WHILE_FULL_MS : CHECK_MS);
    if (this.watching && (wasFull || this.isFull)) for (const listener of this.listeners) listener();
  }

  /** The database can go on reusing its log on a disk where the sessions' own files no longer grow. */
  private async probe(): Promise<void> {
    const home = dirname(this.database);
    const { bavail, bsize } = await statfs(home);
    if (!this.isFull && bavail * bsize >= ROOM_BYTES) return;
    const file = join(home, 'disk-probe');
    await writeFile(file, randomBytes(ROOM_BYTES), { mode: 0o600 }).finally(() => rm(file, { force: true }));
  }

  private storeDeferred(): void {
    for (let [entry] = this.deferred; entry; [entry] = this.deferred) {
      this.journal.append(...entry);
      this.deferred.shift();
    }
    this.journal.append(
      undefined,
      { kind: 'daemon', what: 'found room on a disk that was full' },
      { actor: HERO },
    );
  }
}
