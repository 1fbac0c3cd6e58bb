import type { RuntimeEvent } from '../kit/runtime.js';

const OUTPUT_EVENT_BYTES = 256 * 1024;
/** So much output is stored without waiting for the timer. */
const FULL_BATCH_BYTES = 512 * 1024;

/** Events that wait to be stored, with neighbouring lines joined into one event. */
export class EventBatch {
  events: RuntimeEvent[] = [];
  /** Whether it holds more than output, or too much of that. */
  isUrgent = false;
  private bytes = 0;
  private lastEventBytes = 0;

  add(event: RuntimeEvent): void {
    this.events.push(event);
    this.isUrgent ||= event.kind !== 'output.skipped';
  }

  addLine(line: string, turnId: string | undefined): void {
    const size = Buffer.byteLength(line) + 1;
    const last = this.events.at(-1);
    if (
      last?.kind === 'output' &&
      last.turnId === turnId &&
      this.lastEventBytes + size <= OUTPUT_EVENT_BYTES
    ) {
      last.text += `${line}\n`;
      this.lastEventBytes += size;
    } else {
      this.events.push({ kind: 'output', turnId, text: `${line}\n` });
      this.lastEventBytes = size;
    }
    this.bytes += size;
    this.isUrgent ||= this.bytes >= FULL_BATCH_BYTES;
  }

  clear(): void {
    this.events = [];
    this.bytes = 0;
    this.isUrgent = false;
  }
}
