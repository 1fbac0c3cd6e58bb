import { setTimeout as delay } from 'node:timers/promises';
import type { Daemon } from './daemon.js';
import type { Dice } from './dice.js';
import { nextChange, Tally } from './rig.js';
import type { User } from './user.js';

const MOMENTS = { 'at random': 5, 'in start-up': 3, 'after a reply': 5, 'after a click': 2, 'in a post': 5 };
/** An aimed kill whose moment has not come by now is made anyway, and counts as a random one. */
const AIM_MS = 2500;

const isAckOf = (type: string) => (change) => change.kind === 'ack' && change.envelope.type === type;
const isPost = ({ call }) => /^(chat\.postMessage|files\.completeUploadExternal)$/.test(call?.method);

/** Kills the daemon with SIGKILL, and starts it again. */
export class Killer {
  readonly kills = new Tally();

  constructor(
    private readonly daemon: Daemon,
    private readonly users: User[],
    private readonly dice: Dice,
  ) {}

  async run(wanted: number, isAhead: () => boolean, signal: AbortSignal): Promise<void> {
    const { daemon, dice, users } = this;
    while (this.kills.total + daemon.crashes < wanted && !signal.aborted) {
      if (isAhead()) {
        await delay(200);
        continue;
      }
      await daemon.inTurn(async () => {
        const moment = await this.awaitMoment();
        if (await daemon.kill()) this.kills.add(moment);
        await delay(dice.between(0, 300));
        if (dice.oneIn(3)) users[dice.between(0, users.length - 1)].send();
        daemon.start();
      });
    }
    await daemon.connected;
  }

  /** Resolves with the name of the moment that has come. */
  private async awaitMoment(): Promise<keyof typeof MOMENTS> {
    const { daemon, dice, users } = this;
    const { hero } = daemon;
    const moment = dice.pick(MOMENTS);
    const share = dice.between(0, 100) / 100;
    const user = users[dice.between(0, users.length - 1)];

    if (moment === 'in start-up') {
      // The first half of a start only loads code.
      await delay(daemon.startUpMs * (0.5 + share / 2));
      return hero.slack.connections ? 'at random' : moment;
    }
    await daemon.connected;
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
