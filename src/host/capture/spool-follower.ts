import { type FSWatcher, watch } from 'node:fs';
import type { Logger } from 'pino';
import { SharedRead } from '../../domain/async.js';
import { FloodGauge } from './flood-gauge.js';
import { readSlice, type Slice, spoolEnd } from './spool.js';
import { wholePrefixLength } from './whole-prefix.js';

/** Other sessions get the event loop after each slice. `yes`, the worst case, takes about 1 ms a kilobyte. */
const SLICE_BYTES = 4 * 1024;
/** How much of a flood's end is read at a glance. */
const GLANCE_BYTES = 16 * 1024;
/** Continuous output is stored this often. */
const BATCH_MS = 250;
/** The first output after a silence waits this long for the rest of its burst. */
const BURST_MS = 30;
/** A backlog that is dropped keeps this much of its end: about a second's reading at the worst. */
const KEPT_BACKLOG_BYTES = 1024 * 1024;

/** What makes sense of a spool's text. It is only ever left between escape sequences and characters. */
export interface SpoolConsumer {
  read(text: string): void;
  skipped(bytes: number): void;
  /** Whether it holds something that should not wait for the next batch. */
  isUrgent(): boolean;
  /** Called before each batch is stored. Returns true to ask for another, even if nothing more is read. */
  settle(quietMs: number): boolean;
  /** Stores all that came of the bytes before `offset`. If it throws, it keeps that for the next call. */
  store(offset: number): void;
}

/** Feeds a consumer from a spool, woken by file events. While nothing is written it has no timer. */
export class SpoolFollower {
  /** Read, but not yet given to the consumer: the start of a sequence or character. */
  private unfinished: Buffer = Buffer.alloc(0);
  private readonly flood: FloodGauge;
  private watcher?: FSWatcher;
  private batch?: NodeJS.Timeout;
  private readonly passes = new SharedRead(() => this.pass());
  private pause?: Promise<unknown>;
  private skipTo = 0;
  private readAt = 0;
  private storedAt = 0;
  private storeFailed = false;
  private stopped = false;

  constructor(
    private readonly spoolDir: string,
    private offset: number,
    private readonly consumer: SpoolConsumer,
    private readonly log: Logger,
  ) {
    this.flood = new FloodGauge(spoolDir);
  }

  get quietMs(): number {
    return performance.now() - this.readAt;
  }

  /** Whether reading has stopped until a failed store goes through. */
  get isStalled(): boolean {
    return this.storeFailed;
  }

  watch(): void {
    const follow = () => this.catchUp().catch((err) => this.log.warn({ err }, 'could not follow the spool'));
    this.watcher = watch(this.spoolDir, follow);
    this.watcher.on('error', (err) => this.log.warn({ err }, 'lost the watch on the spool'));
    void follow();
  }

  /** Reads at least all that the spool holds now, unless a flood goes on. Rejects if reading or storing fails. */
  catchUp(): Promise<void> {
    return this.passes.request();
  }

  /** Skips all but the end of what is unread, for when nobody wants the rest of a flood. */
  async dropBacklog(): Promise<void> {
    const kept = this.flood.isOn ? GLANCE_BYTES : KEPT_BACKLOG_BYTES;
    this.skipTo = (await spoolEnd(this.spoolDir)) - kept;
  }

  /** Gives the consumer nothing until `work` has settled. */
  pauseDuring<Result>(work: Promise<Result>): Promise<Result> {
    this.pause = Promise.allSettled([this.pause, work]).then(() => {});
    return work;
  }

  /** Stores at once what has been read. */
  store(): void {
    if (this.stopped) return;
    this.storeFailed = true;
    this.consumer.store(this.offset);
    this.storeFailed = false;
    this.storedAt = performance.now();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.watcher?.close();
    clearTimeout(this.batch);
    await this.passes.idle();
  }

  private async pass(): Promise<void> {
    const advice = await this.flood.advice();
    if (advice === 'rest') return;
    const end = await spoolEnd(this.spoolDir);
    if (advice === 'glance') this.skipTo = Math.max(this.skipTo, end - GLANCE_BYTES);

    while (!this.stopped) {
      // Nothing more is read until a failed store has gone through, so a full disk cannot fill memory too.
      if (this.storeFailed || this.consumer.isUrgent()) this.store();

      const position = this.offset + this.unfinished.length;
      const from = Math.max(position, this.skipTo);
      const slice = position < end ? await readSlice(this.spoolDir, from, SLICE_BYTES) : undefined;
      await this.pause;
      if (!slice || this.stopped) break;

      if (slice.offset > position) this.feedAfterGap(slice);
      else this.feed(Buffer.concat([this.unfinished, slice.bytes]));

      if (slice.offset > from) {
        this.flood.overrun();
        return this.pass();
      }
    }
    if (advice === 'read') this.flood.caughtUp();
  }

  /** The rest of a line whose start is gone would mislead, so it counts as skipped too. */
  private feedAfterGap({ offset, bytes }: Slice): void {
    const lineStart = bytes.indexOf('\n') + 1;
    this.consumer.skipped(offset + lineStart - this.offset);
    this.offset = offset + lineStart;
    this.feed(bytes.subarray(lineStart));
  }

  private feed(bytes: Buffer): void {
    const length = wholePrefixLength(bytes);
    this.unfinished = Buffer.from(bytes.subarray(length));
    this.offset += length;
    this.readAt = performance.now();
    this.scheduleBatch();
    this.consumer.read(bytes.toString('utf8', 0, length));
  }

  private scheduleBatch(): void {
    this.batch ??= setTimeout(
      () => {
        this.batch = undefined;
        const again = this.consumer.settle(this.quietMs);
        try {
          this.store();
        } catch (err) {
          this.log.warn({ err }, 'could not store output; it is kept for the next try');
        }
        if (again && !this.stopped) this.scheduleBatch();
      },
      Math.max(BURST_MS, this.storedAt + BATCH_MS - performance.now()),
    );
  }
}
