import type { startHero, threadOf } from '../../test/support/hero.js';

export type Hero = Awaited<ReturnType<typeof startHero>>;
export type Thread = ReturnType<typeof threadOf>;

/** How often each kind of thing happened. */
export class Tally {
  readonly counts: Record<string, number> = {};
  total = 0;

  add(kind: string, times = 1): void {
    if (times === 0) return;
    this.counts[kind] = (this.counts[kind] ?? 0) + times;
    this.total += times;
  }
}

/** Whether Slack sees such a change in time. `act` runs within it, before Slack has answered the daemon. */
export function nextChange(hero: Hero, matches, timeoutMs: number, act = () => {}): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (seen: boolean) => {
      clearTimeout(timer);
      stopListening();
      if (seen) act();
      resolve(seen);
    };
    const timer = setTimeout(finish, timeoutMs, false);
    const stopListening = hero.slack.onChange((change) => matches(change) && finish(true));
  });
}
