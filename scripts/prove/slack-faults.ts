import { setTimeout as delay } from 'node:timers/promises';
import type { Dice } from './dice.js';
import { type Hero, nextChange, Tally } from './rig.js';

const CALL_FAULTS = {
  'response dropped': 'drop-response',
  'request dropped': 'drop-request',
  'call stalled': 'stall',
  'HTTP 429': '429',
  'HTTP 500': '500',
};
const WEIGHTS = {
  'response dropped': 8,
  'request dropped': 4,
  'call stalled': 4,
  'HTTP 429': 4,
  'HTTP 500': 4,
  'socket cut': 3,
  'socket silent': 1,
  'socket refreshed': 1,
  outage: 1,
};
const METHODS = { 'chat.postMessage': 5, 'chat.update': 2, 'conversations.replies': 1, '*': 2 };
/** A fault that no call has met by now is taken back, and not counted. */
const ARMED_MS = 3000;

/** Makes Slack misbehave, one fault at a time, and counts only those that the daemon met. */
export class SlackFaults {
  readonly hits = new Tally();

  constructor(
    private readonly hero: Hero,
    private readonly dice: Dice,
  ) {}

  /** `progress` goes from 0 to 1. The faults keep a little ahead of it, so that they spread over the run. */
  async run(wanted: number, progress: () => number, signal: AbortSignal): Promise<void> {
    while (this.hits.total < wanted && !signal.aborted) {
      await delay(this.dice.between(0, 200));
      if (this.hits.total > wanted * progress() + 1) continue;
      const name = this.dice.pick(WEIGHTS);
      this.hits.add(name, await (name in CALL_FAULTS ? this.spoilCall(name) : this.spoilConnection(name)));
    }
  }

  private async spoilCall(name: string): Promise<number> {
    const { hero, dice } = this;
    const fault = hero.slack.fail(dice.pick(METHODS), CALL_FAULTS[name]);
    const stallMs = dice.between(200, 4000);
    await nextChange(hero, () => fault.hits > 0, ARMED_MS);
    if (fault.hits > 0 && name === 'call stalled') await delay(stallMs);
    fault.release();
    return fault.hits;
  }

  private async spoilConnection(name: string): Promise<number> {
    const { hero, dice } = this;
    const { slack } = hero;
    if (!slack.connections) await nextChange(hero, ({ kind }) => kind === 'connect', ARMED_MS);
    await delay(dice.between(0, 300));
    if (!slack.connections) return 0;

    if (name === 'socket cut') slack.cutSocket();
    if (name === 'socket silent') slack.silenceSocket();
    if (name === 'socket refreshed') slack.refreshSocket();
    if (name === 'outage') {
      slack.outage(true);
      await delay(dice.between(300, 2000));
      slack.outage(false);
    }
    return 1;
  }
}
