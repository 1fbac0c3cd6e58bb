import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { workFolders } from '../config/paths.js';
import type { Settings } from '../config/settings.js';
import { isWithin } from '../domain/folders.js';
import { isLive, takesInput } from '../domain/lifecycle.js';
import type { Session } from '../domain/session.js';
import type { RuntimeEvent } from '../runtimes/runtime.js';
import { assertSandbox } from '../sandbox/check.js';
import { type Denial, denialsIn, hostDenial } from '../sandbox/denials.js';
import { megabytesIn } from '../sandbox/disk-use.js';
import { createMountPoints, removeMountPoints } from '../sandbox/mount-points.js';
import { refusedHosts } from '../sandbox/refusals.js';
import { removeScratchLink } from '../sandbox/scratch-link.js';
import { shieldsOf, uncovered } from '../sandbox/shields.js';
import type { Walls } from '../sandbox/walls.js';
import type { SessionRecord } from './record.js';
import { beginStop } from './transitions.js';

/** A session that does nothing is measured only once in this many heartbeats. */
const QUIET_BEATS = 60;

const memorySchema = z
  .object({ explained: z.array(z.string()), shields: z.record(z.string(), z.number()) })
  .catch(() => ({ explained: [], shields: {} }));

/** Looks after one session's walls: sets them up, explains what they refuse, bounds its disk, and tidies up. */
export class Confinement {
  private walls?: Walls;
  private measuring = false;
  private measuredAt = Date.now();
  private quietBeats = 0;

  constructor(
    private readonly record: SessionRecord,
    private readonly dir: string,
    private readonly settings: () => Settings,
  ) {}

  /** Before a launch. Throws if the machine cannot confine it. */
  async raise(walls: Walls | undefined, env: Record<string, string>): Promise<void> {
    this.walls = walls;
    if (!walls) return;
    await assertSandbox(env);
    await createMountPoints(walls);

    // An agent gets a new sandbox for each command. A shell keeps one.
    const lasts = process.platform === 'linux' && this.record.session.reads === 'commands';
    this.remember({ shields: lasts ? await shieldsOf(walls) : {} });
  }

  adopt(walls: Walls | undefined): void {
    this.walls = walls;
  }

  /** After its processes have ended. */
  async tidy(): Promise<void> {
    const { id, cwd, confined } = this.record.session;
    if (!confined) return;
    const { files, paths, limits } = this.settings();

    const isShared = this.record.store.sessions
      .current()
      .filter((other) => other.id !== id && other.confined && (isLive(other.state) || other.launchedAt))
      .some((other) => isWithin(other.cwd, cwd) || isWithin(cwd, other.cwd));
    if (!isShared) removeMountPoints(cwd, [...files.env, ...files.toml]);

    const { scratch } = workFolders(paths, id);
    await removeScratchLink(scratch);
    if (this.record.session.launchedAt && (await this.isOver(limits.diskMb))) {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  /** Explains the denials that these stored events show. */
  async explain(events: RuntimeEvent[]): Promise<void> {
    const { walls } = this;
    if (!walls) return;
    const { session } = this.record;
    const denials = events.flatMap((event) => denialsIn(complaintIn(event), walls, session));
    if (denials.length === 0 && !events.some(({ kind }) => kind === 'turn.ended')) return;

    // The proxy names the host, which says more than any error text.
    const hosts = (await refusedHosts(this.dir)).map((host) => hostDenial(host, session));
    this.tellOnce([...hosts, ...denials.filter(({ key }) => key !== 'network' || hosts.length === 0)]);
  }

  /** At each heartbeat. */
  async inspect({ activeAt, turnId }: Session): Promise<void> {
    const isBusy = turnId !== undefined || activeAt >= this.measuredAt;
    if (!this.walls || this.measuring || (!isBusy && ++this.quietBeats < QUIET_BEATS)) return;

    this.measuring = true;
    this.measuredAt = Date.now();
    this.quietBeats = 0;
    try {
      await this.warnOfUncovered();
      await this.boundDisk();
    } finally {
      this.measuring = false;
    }
  }

  private async warnOfUncovered(): Promise<void> {
    const paths = await uncovered(this.memory.shields);
    if (paths.length === 0) return;
    const kept = Object.entries(this.memory.shields).filter(([path]) => !paths.includes(path));
    this.remember({ shields: Object.fromEntries(kept) });
    this.record.tell(
      'warning',
      'These were created or replaced after this shell started, so its sandbox does not cover them. `!stop` and `!resume` mend that.',
      { block: paths.join('\n') },
    );
  }

  private async boundDisk(): Promise<void> {
    const { diskMb } = this.settings().limits;
    if (!(await this.isOver(diskMb)) || !takesInput(this.record.session.state)) return;
    this.record.store.transaction(() => {
      this.record.tell(
        'warning',
        `This session's temporary files passed ${diskMb} MB, so Hero stops it and empties \`$TMPDIR\`. The workspace is untouched. \`HERO_DISK_LIMIT_MB\` sets the limit.`,
      );
      beginStop(this.record, 'It passed its disk limit.');
    });
  }

  /** The spool has a bound of its own. */
  private async isOver(diskMb: number): Promise<boolean> {
    if (diskMb === 0) return false;
    const { paths } = this.settings();
    const { id, runtime } = this.record.session;
    return (await megabytesIn([workFolders(paths, id).scratch, join(this.dir, runtime)])) > diskMb;
  }

  private tellOnce(denials: Denial[]): void {
    for (const { key, text } of denials) {
      const { explained } = this.memory;
      if (explained.includes(key)) continue;
      this.record.store.transaction(() => {
        this.remember({ explained: [...explained, key] });
        this.record.tell('info', text);
      });
    }
  }

  private get memory(): z.output<typeof memorySchema> {
    return memorySchema.parse(this.record.store.cursors.get(`walls:${this.record.id}`));
  }

  private remember(changes: Partial<z.output<typeof memorySchema>>): void {
    this.record.store.cursors.set(`walls:${this.record.id}`, { ...this.memory, ...changes });
  }
}

function complaintIn(event: RuntimeEvent): string {
  if (event.kind === 'output') return event.text;
  return event.kind === 'step' && event.status === 'failed' ? (event.output ?? '') : '';
}
