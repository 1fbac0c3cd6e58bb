import { setTimeout as delay } from 'node:timers/promises';
import type { Dice } from './dice.js';
import { type Hero, nextChange, Tally } from './rig.js';
import type { User } from './user.js';

const MOMENTS = { 'at random': 5, 'in start-up': 3, 'after a reply': 5, 'after a click': 2, 'in a post': 5 };
const CONNECT_MS = 30_000;
/** An aimed kill whose moment has not come by now is made anyway, and counts as a random one. */
const AIM_MS = 2500;

const isAckOf = (type: string) => (change) => change.kind === 'ack' && change.envelope.type === type;
const isPost = ({ call }) => /^(chat\.postMessage|files\.completeUploadExternal)$/.test(call?.method);

/** Kills the daemon with SIGKILL, and starts it again. */
export class Killer {
  readonly kills = new Tally();
  /** Daemons that ended without being killed. */
  crashes = 0;
  private connected = Promise.resolve(true);
  private startUpMs = 1000;

  constructor(
    private readonly hero: Hero,
    private readonly users: User[],
    private readonly dice: Dice,
  ) {}

  async run(wanted: number, signal: AbortSignal): Promise<void> {
    const { hero, dice, users } = this;
    while (this.kills.total + this.crashes < wanted && !signal.aborted) {
      const moment = await this.awaitMoment();
      await hero.kill();
      if (hero.process.signalCode === 'SIGKILL') this.kills.add(moment);
      else this.crashes++;

      await delay(dice.between(0, 300));
      if (dice.oneIn(3)) users[dice.between(0, users.length - 1)].send();
      this.start();
    }
    await this.connected;
  }

  private start(): void {
    const { hero } = this;
    const startedAt = Date.now();
    // It waits for an answer, which a daemon that is killed early never gives.
    hero.start({ connected: false }).catch(() => {});
    const daemon = hero.process;
    const measure = () => {
      if (hero.process === daemon) this.startUpMs = Math.min(Date.now() - startedAt, 2 * this.startUpMs);
    };
    this.connected = nextChange(hero, ({ kind }) => kind === 'connect', CONNECT_MS, measure);
  }

  /** Resolves with the name of the moment that has come. */
  private async awaitMoment(): Promise<keyof typeof MOMENTS> {
    const { hero, dice, users } = this;
    const moment = dice.pick(MOMENTS);
    const share = dice.between(0, 100) / 100;
    const user = users[dice.between(0, users.length - 1)];

    if (moment === 'in start-up') {
      // The first half of a start only loads code.
      await delay(this.startUpMs * (0.5 + share / 2));
      return hero.slack.connections ? 'at random' : moment;
    }
    await this.connected;
    if (moment === 'at random') return delay(share * 2000, moment);

    await delay(dice.between(0, 800));
    if (moment === 'in a post') {
      return (await nextChange(hero, isPost, AIM_MS, () => hero.process.kill('SIGKILL')))
        ? moment
        : 'at random';
    }
    const acknowledged = nextChange(
      hero,
      isAckOf(moment === 'after a reply' ? 'events_api' : 'interactive'),
      AIM_MS,
    );
    if (moment === 'after a reply') user.send();
    // Most of these fall in the first milliseconds, while the input or the answer is being handed over.
    return (await acknowledged) ? delay(share ** 2 * 120, moment) : 'at random';
  }
}
