import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { startHub } from '../../test/support/fleet.js';
import { startHero } from '../../test/support/hero.js';
import { type Hero, nextChange } from './rig.js';
import { startForge } from './shipper.js';

/** Slack's retries of an event come after 6 and 30 seconds, so that they land within the run. */
const RETRY_SCALE = 10;
const CONNECT_MS = 30_000;

/** The daemon under proof, with probe.js in it. */
export class Daemon {
  /** Whoever kills, starts or signals the daemon takes a turn. */
  readonly inTurn = pLimit(1);
  /** Resolves when the newest start has reached Slack. */
  connected = Promise.resolve();
  startUpMs = 1000;
  /** Daemons that ended without being killed. */
  crashes = 0;
  /** What else a start has to reach, after Slack. */
  reachOthers = async (): Promise<void> => {};

  private constructor(
    readonly hero: Hero,
    readonly folder: string,
    readonly forge: Awaited<ReturnType<typeof startForge>>,
  ) {}

  static async start(home?: string, isHub = false): Promise<Daemon> {
    const folder = mkdtempSync(join(tmpdir(), 'hero-probe-'));
    writeFileSync(join(folder, 'orders'), '{}');
    const hero = await (isHub ? startHub : startHero)({
      home,
      start: false,
      slack: { retryScale: RETRY_SCALE },
      env: { PROOF_FOLDER: folder },
      nodeFlags: ['--import', fileURLToPath(new URL('probe.js', import.meta.url))],
    });
    const daemon = new Daemon(hero, folder, await startForge(hero));
    await hero.start().catch((error) => daemon.close().then(() => Promise.reject(error)));
    return daemon;
  }

  /** False if it had ended by itself. */
  async kill(): Promise<boolean> {
    await this.hero.kill();
    const wasKilled = this.hero.process.signalCode === 'SIGKILL';
    if (!wasKilled) this.crashes++;
    return wasKilled;
  }

  start(): void {
    const { hero } = this;
    const startedAt = Date.now();
    // It waits for an answer, which a daemon that is killed early never gives.
    hero.start({ connected: false }).catch(() => {});
    const daemon = hero.process;
    const measure = () => {
      if (hero.process === daemon) this.startUpMs = Math.min(Date.now() - startedAt, 2 * this.startUpMs);
    };
    this.connected = nextChange(hero, ({ kind }) => kind === 'connect', CONNECT_MS, measure).then(() =>
      this.reachOthers(),
    );
  }

  /** Orders for the probe. A daemon that starts later reads them too. */
  leaveOrders(orders: { clockShiftMs?: number; crashAtStep?: number }): void {
    rmSync(join(this.folder, 'orders-read'), { force: true });
    writeFileSync(join(this.folder, 'orders'), JSON.stringify(orders));
  }

  /** Only for a daemon that is connected, since the signal would end one that has not loaded the probe yet. */
  order(orders: Parameters<Daemon['leaveOrders']>[0]): void {
    this.leaveOrders(orders);
    this.hero.process.kill('SIGUSR2');
  }

  /** What the probe has written to a file of this name. */
  note(name: 'orders-read' | 'synced' | 'crashed'): string | undefined {
    const path = join(this.folder, name);
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  }

  async close(): Promise<void> {
    await this.hero.close();
    await this.forge.close();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
