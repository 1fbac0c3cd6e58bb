import { threadOf } from './hero.js';
import { until } from './until.js';

/** The thread of the session that was started under `root`, once its card is there. */
export async function sessionUnder(hero, root) {
  const { slack } = hero;
  const id = await until(
    () => `a card in:\n${slack.render(root)}\n${hero.log.slice(-2000)}`,
    () => /Session \W?([a-z][^\W_aeiou]{5})\b/.exec(slack.render(root))?.[1],
    60_000,
  );
  return threadOf(hero, id, root);
}
