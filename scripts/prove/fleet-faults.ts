import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { allProcesses } from '../../src/host/tmux/processes.js';
import { until } from '../../test/support/until.js';
import type { Daemon } from './daemon.js';
import type { Dice } from './dice.js';
import type { Fleet, Machine } from './fleet.js';
import { nextChange, Tally } from './rig.js';

/** A run meets each kind once in this order, so that the partitions overlap with the rest. */
export const FLEET_FAULTS = {
  'long partition': 1,
  'medium partition': 1,
  'short partition': 2,
  'killed machine': 6,
  'killed NATS': 3,
  'deleted NATS folder': 1,
};
export type FleetFault = keyof typeof FLEET_FAULTS;

/** A machine counts as offline after 7 s of silence, and gives up its connection after 15 s. */
const PARTITION_MS = {
  'short partition': [500, 4000],
  'medium partition': [8000, 10_000],
  'long partition': [18_000, 24_000],
} as const;
/** How long Hero has to get over a fault. */
const RECOVERY_MS = 90_000;
const AIM_MS = 2500;

/** Faults of the other machines, of NATS and of the network between them. None of them excuses anything. */
export class FleetFaults {
  readonly hits = new Tally();
  readonly problems: string[] = [];

  constructor(
    private readonly daemon: Daemon,
    private readonly fleet: Fleet,
    private readonly dice: Dice,
  ) {}

  async run(kinds: FleetFault[], isAhead: () => boolean, signal: AbortSignal): Promise<void> {
    const { daemon, fleet, dice } = this;
    const present = () => fleet.machines.filter(({ isAway }) => !isAway);
    const absences: Promise<void>[] = [];
    for (const kind of kinds) {
      do await delay(dice.between(200, 1500));
      while ((isAhead() || present().length === 0) && !signal.aborted);
      if (signal.aborted) break;

      await daemon.inTurn(async () => {
        await daemon.connected;
        // A fault counts only if it meets a link that works.
        await fleet.allOnline(RECOVERY_MS);
        const machine = present()[dice.between(0, present().length - 1)];
        await this.aimAt(machine);
        if (kind === 'killed NATS') return this.killNats();
        if (kind === 'deleted NATS folder') return this.deleteFolder();
        machine.isAway = true;
        const absence = kind === 'killed machine' ? this.restart(machine) : this.partition(machine, kind);
        absences.push(
          absence
            .catch(
              (error) =>
                void this.problems.push(`${kind} of ${machine.name}: ${error.message.slice(0, 500)}`),
            )
            .then(() => {
              machine.isAway = false;
            }),
        );
      });
      this.hits.add(kind);
    }
    await Promise.all(absences);
  }

  /** Resolves while a reply to the machine is on its way, or just after. */
  private async aimAt({ users }: Machine): Promise<void> {
    const { daemon, dice } = this;
    const acknowledged = nextChange(daemon.hero, ({ kind }) => kind === 'ack', AIM_MS);
    users[dice.between(0, users.length - 1)].send();
    await acknowledged;
    await delay((dice.between(0, 100) / 100) ** 2 * 200);
  }

  private async restart(machine: Machine): Promise<void> {
    const { hero, users } = machine;
    const downMs = this.dice.oneIn(5) ? this.dice.between(8000, 10_000) : this.dice.between(0, 500);
    await hero.kill();
    if (hero.process.signalCode !== 'SIGKILL') machine.crashes++;
    users[0].send();
    await delay(downMs);
    await hero.start();
  }

  private async partition({ name, hero, users }: Machine, kind: keyof typeof PARTITION_MS): Promise<void> {
    const [least, most] = PARTITION_MS[kind];
    const lastsMs = this.dice.between(least, most);
    const isOffline = () =>
      this.daemon.hero.machine(name).then(
        ({ online }) => !online,
        () => false,
      );
    const hasGivenUp = async () =>
      (await hero.ask('doctor')).data.some(({ subject, level }) => subject === 'hub' && level !== 'ok');

    await hero.network.setCut(true);
    try {
      users[0].send();
      await delay(lastsMs);
      // These also show that the packets are dropped.
      if (kind !== 'short partition') await until('the hub to miss it', isOffline, RECOVERY_MS, 200);
      if (kind === 'long partition')
        await until('it to give up its connection', hasGivenUp, RECOVERY_MS, 1000);
    } finally {
      await hero.network.setCut(false);
    }
  }

  private async killNats(): Promise<void> {
    const { hero } = this.daemon;
    const { pid } = await until('nats-server', async () =>
      (await allProcesses(hero.env)).find(
        ({ parent, name }) => parent === hero.process.pid && name.includes('nats-server'),
      ),
    );
    process.kill(pid, 'SIGKILL');
  }

  /** Under the running server, which half the time is then killed. */
  private async deleteFolder(): Promise<void> {
    // The hub may be writing there.
    await rm(join(this.daemon.hero.home, 'nats'), { recursive: true, force: true, maxRetries: 10 });
    if (this.dice.oneIn(2)) await this.killNats();
  }
}
