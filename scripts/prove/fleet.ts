import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { startHero } from '../../test/support/hero.js';
import { REMOTE_ADDRESS } from '../../test/support/network.js';
import { until } from '../../test/support/until.js';
import type { Daemon } from './daemon.js';
import type { Hero, Thread } from './rig.js';
import type { User } from './user.js';

/** How long a restarted hub is left alone to hear from its machines. */
const REJOIN_MS = 10_000;

export interface Machine {
  name: string;
  hero: Hero;
  users: User[];
  /** It has been killed or cut off, and that is not over. */
  isAway: boolean;
  /** Daemons that ended without being killed. */
  crashes: number;
}

/** The machines that have joined the daemon under proof, each in a network namespace. With none, sessions run on that daemon. */
export class Fleet {
  private seated = 0;

  private constructor(
    private readonly hub: Hero,
    readonly machines: Machine[],
  ) {}

  /** They close with the daemon. */
  static async start(daemon: Daemon, count: number): Promise<Fleet> {
    const { hero: hub } = daemon;
    const machines: Machine[] = [];
    for (let number = 1; number <= count; number++) machines.push(await join(hub, `machine${number}`));
    await Promise.all(machines.map(({ name, hero }) => hero.start().then(() => hub.sees(name))));
    const fleet = new Fleet(hub, machines);
    // Kills in quick succession would else meet a hub that no machine has reached yet.
    if (count > 0) daemon.reachOthers = () => fleet.allOnline(REJOIN_MS).catch(() => {});
    return fleet;
  }

  get heroes(): Hero[] {
    return this.machines.map(({ hero }) => hero);
  }

  /** Opens a session on the next machine in turn. Its user sees the hub's Slack, and that machine's repo. */
  async seat<Person extends User>(
    runtime: string,
    make: (view: Hero, thread: Thread) => Person,
  ): Promise<Person> {
    const { hub, machines } = this;
    const machine = machines[this.seated++ % machines.length];
    const thread = await hub.open(`${runtime} app${machine ? ` --on ${machine.name}` : ''}`, {
      ready: false,
    });
    const user = make(machine ? { ...hub, repo: machine.hero.repo } : hub, thread);
    machine?.users.push(user);
    return user;
  }

  /** Resolves once the hub has every machine that is not away. */
  async allOnline(timeoutMs: number): Promise<void> {
    const isComplete = async () => {
      const { data = [] } = await this.hub.ask('machines').catch(() => ({}));
      return this.machines.every(
        ({ name, isAway }) => isAway || data.some((each) => each.name === name && each.online),
      );
    };
    await until('the machines to be online', isComplete, timeoutMs, 100);
  }

  async problems(): Promise<string[]> {
    const problems: string[] = [];
    for (const { name, hero, crashes } of this.machines) {
      problems.push(...hero.model.problems);
      if (crashes > 0 || hero.process.exitCode !== null)
        problems.push(`The daemon of ${name} ended by itself`);
      const { code, stdout, stderr } = await hero.cli('audit', 'verify');
      if (code !== 0) problems.push(`hero audit verify on ${name}: ${stdout}${stderr}`);
    }
    return problems;
  }
}

/** The ticket's address exists only inside the namespace, so `hero join` runs there too. */
async function join(hub: Hero, name: string): Promise<Machine> {
  const hero = await startHero({
    slack: false,
    start: false,
    env: { HERO_ALLOWED_USERS: '' },
    network: { ports: [hub.port] },
  });
  hub.joined.push(hero);
  const ticket = await hub.ticket(name, { address: `${REMOTE_ADDRESS}:${hub.port}` });
  const [program, ...args] = [...hero.network.enter(hero.cwd), process.execPath, hero.bin, 'join', ticket];
  await promisify(execFile)(program, args, { env: hero.env });
  return { name, hero, users: [], isAway: false, crashes: 0 };
}
