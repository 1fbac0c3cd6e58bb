import { type FSWatcher, watch } from 'node:fs';
import { open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { SharedRun } from '../../domain/async.js';
import { codeOf } from '../../domain/errors.js';

const DOWNLOAD_SLICE_BYTES = 256 * 1024;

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

/** A flood goes on while the spool grows by this much in this time. */
const PROBE_MS = 250;
const PROBE_BYTES = 64 * 1024;
const FIRST_REST_MS = 1000;

const ESC = 0x1b;

/** A sequence that is still open after this many bytes is binary noise, and is not waited for. */
const LONGEST_SEQUENCE_BYTES = 64 * 1024;

/** What may follow ESC in a sequence that has not ended: intermediates, a CSI's parameters, or a string. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: BEL, CAN and SUB end a string
const UNFINISHED = /^(?:[ -/]*|\[[ -?]*|[\]PX^_][^\x07\x18\x1a]*|k[^\x07\x18\x1a]{0,1024})$/;

/** In UTF-8. xterm ends a string at any of these, and would then have all that was held back to draw at once. */
const C1_CONTROL = /\xc2[\x80-\x9f]/;

interface Slice {
  /** Later than was asked for when the ring has dropped the bytes in between. */
  offset: number;
  bytes: Buffer;
}

/** What makes sense of a spool's text. It is only ever left between escape sequences and characters. */
interface SpoolConsumer {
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
  /** Whether reading has stopped until a failed store goes through. */
  isStalled = false;
  /** Read, but not yet given to the consumer: the start of a sequence or character. */
  private unfinished: Buffer = Buffer.alloc(0);
  private watcher?: FSWatcher;
  private batch?: NodeJS.Timeout;
  private readonly passes = new SharedRun(() => this.pass());
  private pause?: Promise<unknown>;
  private skipTo = 0;
  private readAt = 0;
  private storedAt = 0;
  private stopped = false;
  /** The ring dropped bytes that had not been read, and still grows fast. */
  private flooded = false;
  private restMs = FIRST_REST_MS;
  private nextGlanceAt = 0;

  constructor(
    private readonly spoolDir: string,
    private offset: number,
    private readonly consumer: SpoolConsumer,
    private readonly log: Logger,
  ) {}

  get quietMs(): number {
    return performance.now() - this.readAt;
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
    const kept = this.flooded ? GLANCE_BYTES : KEPT_BACKLOG_BYTES;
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
    this.isStalled = true;
    this.consumer.store(this.offset);
    this.isStalled = false;
    this.storedAt = performance.now();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.watcher?.close();
    clearTimeout(this.batch);
    await this.passes.idle();
  }

  /**
   * Reading all of a program that prints faster than it can be read would take a core, and add journal entries for
   * as long as it runs. So such a flood gets a glance, after rests that double: 25 glances in a year.
   */
  private async pass(): Promise<void> {
    this.flooded &&= await this.isGrowingFast();
    const isGlance = this.flooded;
    if (isGlance) {
      if (performance.now() < this.nextGlanceAt) return;
      this.nextGlanceAt = performance.now() + this.restMs;
      this.restMs *= 2;
    }
    let starts: number[] | undefined = await segmentStarts(this.spoolDir);
    const end = await endOf(this.spoolDir, starts);
    if (isGlance) this.skipTo = Math.max(this.skipTo, end - GLANCE_BYTES);

    while (!this.stopped) {
      // Nothing more is read until a failed store has gone through, so a full disk cannot fill memory too.
      if (this.isStalled || this.consumer.isUrgent()) this.store();

      const position = this.offset + this.unfinished.length;
      const from = Math.max(position, this.skipTo);
      const slice = position < end ? await readSlice(this.spoolDir, from, SLICE_BYTES, starts) : undefined;
      // Most passes read one slice. In a longer one, the ring may move on.
      starts = undefined;
      await this.pause;
      if (!slice || this.stopped) break;

      if (slice.offset > position) this.feedAfterGap(slice);
      else this.feed(Buffer.concat([this.unfinished, slice.bytes]));

      if (slice.offset > from) {
        this.flooded = true;
        return this.pass();
      }
    }
    if (isGlance) return;
    // All was read, so the next flood is a new one.
    this.restMs = FIRST_REST_MS;
    this.nextGlanceAt = 0;
  }

  private async isGrowingFast(): Promise<boolean> {
    const before = await spoolEnd(this.spoolDir);
    await delay(PROBE_MS);
    return (await spoolEnd(this.spoolDir)) - before >= PROBE_BYTES;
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

/** The first bytes that the ring holds at or after `from`, if any. */
async function readSlice(
  spoolDir: string,
  from: number,
  limit: number,
  listed?: number[],
): Promise<Slice | undefined> {
  const starts = listed ?? (await segmentStarts(spoolDir));
  const first = starts.findLastIndex((start) => start <= from);

  for (const start of starts.slice(Math.max(first, 0))) {
    const offset = Math.max(from, start);
    const file = await open(join(spoolDir, String(start))).catch(ignoreMissing);
    if (!file) continue;
    try {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(limit), 0, limit, offset - start);
      if (bytesRead > 0) return { offset, bytes: buffer.subarray(0, bytesRead) };
    } finally {
      await file.close();
    }
  }
  return undefined;
}

/** The offset that the next byte will have. */
export async function spoolEnd(spoolDir: string): Promise<number> {
  return endOf(spoolDir, await segmentStarts(spoolDir));
}

async function endOf(spoolDir: string, starts: number[]): Promise<number> {
  const last = starts.at(-1);
  if (last === undefined) return 0;
  const segment = await stat(join(spoolDir, String(last))).catch(ignoreMissing);
  return last + (segment?.size ?? 0);
}

/** The raw bytes that the ring holds now, oldest first. It ends even if the program keeps writing. */
export async function* readSpool(spoolDir: string): AsyncIterable<Buffer> {
  const end = await spoolEnd(spoolDir);
  for (let offset = 0; offset < end; ) {
    const slice = await readSlice(spoolDir, offset, DOWNLOAD_SLICE_BYTES);
    if (!slice) return;
    yield slice.bytes;
    offset = slice.offset + slice.bytes.length;
  }
}

async function segmentStarts(spoolDir: string): Promise<number[]> {
  const names = (await readdir(spoolDir).catch(ignoreMissing)) ?? [];
  return names
    .filter((name) => /^\d+$/.test(name))
    .map(Number)
    .sort((a, b) => a - b);
}

/** The writer removes old segments whenever it likes. */
function ignoreMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
}

/** How many of these bytes can be taken without ending inside an escape sequence or a UTF-8 character. */
export function wholePrefixLength(bytes: Buffer): number {
  let end = bytes.length;

  // A last, lone ESC may be the first half of the terminator of a string.
  if (bytes[end - 1] === ESC) end -= 1;

  const lastEscape = bytes.subarray(0, end).lastIndexOf(ESC);
  const isRecent = lastEscape >= 0 && end - lastEscape < LONGEST_SEQUENCE_BYTES;
  if (isRecent) {
    const sequence = bytes.toString('latin1', lastEscape + 1, end);
    if (UNFINISHED.test(sequence) && !C1_CONTROL.test(sequence)) return lastEscape;
  }

  for (let back = 1; back <= Math.min(3, end); back++) {
    const leadingOnes = Math.clz32(~(bytes.readUInt8(end - back) << 24));
    // One leading 1 marks a continuation byte. More give the length of the character.
    if (leadingOnes !== 1) return leadingOnes > back ? end - back : end;
  }
  return end;
}
