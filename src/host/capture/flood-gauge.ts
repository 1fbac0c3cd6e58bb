import { setTimeout as delay } from 'node:timers/promises';
import { spoolEnd } from './spool.js';

/** A flood goes on while the spool grows by this much in this time. */
const PROBE_MS = 250;
const PROBE_BYTES = 64 * 1024;
const FIRST_REST_MS = 1000;

/**
 * Paces the reading of a program that prints faster than it can be read. Reading on would take a core, and add
 * journal entries for as long as it runs. So it gets a glance, after rests that double: 25 glances in a year.
 */
export class FloodGauge {
  private flooded = false;
  private restMs = FIRST_REST_MS;
  private glanceAt = 0;

  constructor(private readonly spoolDir: string) {}

  get isOn(): boolean {
    return this.flooded;
  }

  /** The ring dropped bytes that had not been read. */
  overrun(): void {
    this.flooded = true;
  }

  /** All was read, so the next flood is a new one. */
  caughtUp(): void {
    this.restMs = FIRST_REST_MS;
    this.glanceAt = 0;
  }

  async advice(): Promise<'read' | 'glance' | 'rest'> {
    this.flooded &&= await this.isGrowingFast();
    if (!this.flooded) return 'read';
    if (performance.now() < this.glanceAt) return 'rest';

    this.glanceAt = performance.now() + this.restMs;
    this.restMs *= 2;
    return 'glance';
  }

  private async isGrowingFast(): Promise<boolean> {
    const before = await spoolEnd(this.spoolDir);
    await delay(PROBE_MS);
    return (await spoolEnd(this.spoolDir)) - before >= PROBE_BYTES;
  }
}
