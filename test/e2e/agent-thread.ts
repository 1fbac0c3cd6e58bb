import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

export const AGENTS = ['claude', 'codex'];

/** One daemon for the enclosing suite. The object is filled in before its first test. */
export function sharedHero(options = {}) {
  const shared = {} as Awaited<ReturnType<typeof startHero>>;
  let hero;
  beforeAll(async () => {
    hero = await startHero(options);
    Object.assign(shared, hero);
  });
  afterAll(async () => {
    await hero.close();
    expect(hero.slack.violations).toEqual([]);
  });
  return shared;
}

/** A session's thread, of which a test sees only what came after the last `skip()`. */
export async function openAgent(hero, words, options = {}) {
  const whole = await hero.open(words, options);
  const { slack, model } = hero;
  let skipped = '';
  const replies = () => whole.replies().filter(({ ts }) => ts > skipped);
  const screen = async () => (await hero.ask('screen', { session: whole.id })).block;
  const pane = () => hero.tmux.panesOf(whole.id, join(hero.paths.sessions, whole.id)).find('main');
  const waitFor = (what, probe) =>
    until(what, probe, 45_000).catch(async (error) => {
      const shown = await screen().catch(() => '');
      throw new Error(
        `${error.message} in:\n${whole.render().slice(-2500)}\n${shown}\n${hero.log.slice(-1000)}`,
      );
    });

  const thread = {
    ...whole,
    replies,
    waitFor,
    text: () => replies().map(slack.textOf).join('\n'),
    /** The replies that have this text. */
    having: (wanted) =>
      replies().filter((message) =>
        typeof wanted === 'string'
          ? slack.textOf(message).includes(wanted)
          : wanted.test(slack.textOf(message)),
      ),
    sees: (wanted) => waitFor(wanted, () => thread.having(wanted)[0]),
    button: (label) =>
      waitFor(`[${label}]`, () => replies().findLast((message) => slack.buttonsOf(message).includes(label))),
    /** Clicks, and waits until the card has taken the click. */
    async click(label, options = {}) {
      const message = await thread.button(label);
      await slack.click({ message, label, ...options });
      await waitFor(`[${label}] to go`, () => slack.buttonsOf(message).length === 0);
      return message;
    },
    file: (name) =>
      waitFor(name, () =>
        slack.files.findLast((file) => file.name === name && file.thread_ts === whole.card.ts),
      ),

    /** Replies with a new prompt, which the model answers as given. */
    prompt(...responses) {
      const text = `task ${randomUUID().slice(0, 8)}`;
      model.on(text, ...responses);
      return whole.say(text);
    },
    /** Replies, and gives the call in which the model got it. */
    async chat(text = `hello ${randomUUID().slice(0, 8)}`) {
      whole.say(text);
      await thread.sees(`You said: ${text}`);
      await whole.reaches('idle');
      return model.requests.findLast(({ kind, prompt }) => kind === 'turn' && prompt.includes(text));
    },
    /** Waits for the model's last words, and for the end of the turn. */
    async finishes(words = 'Done.') {
      await thread.sees(words);
      await whole.reaches('idle');
    },
    /** Ends what a failed test may have left running. */
    async skip() {
      await hero.ask('interrupt', { session: whole.id });
      skipped = slack.thread(whole.card).at(-1).ts;
    },

    exists: (name) => existsSync(join(hero.repo, name)),
    shows: (wanted) => waitFor(`${wanted} on the screen`, async () => wanted.test(await screen())),
    /** These two are what someone attached to the terminal does. */
    press: async (...keys) => (await pane()).press(keys),
    type: async (text) => (await pane()).submit({ token: randomUUID(), pastes: [text] }),
  };
  return thread;
}

/** All that the model has been given since the newest prompt. */
export function lastResults({ model }) {
  const { toolResults } = model.turns.at(-1);
  return toolResults.map(({ text }) => text).join('\n');
}

export function toldTo({ slack }, user) {
  return slack.ephemerals
    .filter((message) => message.user === user)
    .map(slack.textOf)
    .join('\n');
}
