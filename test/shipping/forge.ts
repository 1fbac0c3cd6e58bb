import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { openAgent, toldTo } from '../e2e/agent-thread.js';
import { startGitServer } from '../support/git-server.js';
import { GITHUB_TOKEN, startGitHub } from '../support/github.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';
import { folderAt } from '../workspace/checkout.js';

/**
 * One daemon for the enclosing suite, whose repo is on the git server and the GitHub stand-in. The object is filled in
 * before the first test. `prepare` gets the repo before it is hosted.
 */
export function sharedForge({ prepare = undefined, ...options } = {}) {
  const forge = {
    hero: undefined,
    server: undefined,
    origin: undefined,
    github: undefined,
    repo: undefined,

    /** A session's thread, with its workspace as `tree`. */
    async open(words, openOptions = {}) {
      const { hero } = forge;
      const thread = await openAgent(hero, words, openOptions);
      const tree = folderAt((await hero.session(thread.id)).cwd);
      return {
        ...thread,
        tree,
        branch: `hero/${thread.id}`,
        head: () => tree.git('rev-parse', 'HEAD'),
        /** Without the sandbox's placeholders, which `git add -A` would take along. */
        commit(files, message = 'Work') {
          for (const [name, content] of Object.entries(files)) tree.put(name, content);
          tree.git('add', '--', ...Object.keys(files));
          tree.git('commit', '-qm', message);
        },
        /** Gives a verb, and then the text of the card that has this button. */
        async cardOf(command, label) {
          const before = thread.replies().at(-1)?.ts ?? '';
          thread.say(command);
          const isCard = (message) =>
            message.ts > before &&
            [label, 'Cancel'].every((each) => hero.slack.buttonsOf(message).includes(each));
          return hero.slack.textOf(
            await thread.waitFor(`a card with [${label}]`, () => thread.replies().findLast(isCard)),
          );
        },
        /** Clicks a button that stays. */
        tap: async (label) => hero.slack.click({ message: await thread.button(label), label }),
        /** Waits for these words in the thread, or in a private answer. */
        told: (words, user = 'UOWNER') =>
          until(
            () =>
              `${words} in:\n${toldTo(hero, user)}\n${thread.render().slice(-2000)}\n${hero.log.slice(-1000)}`,
            () => `${toldTo(hero, user)}${thread.text()}`.includes(words),
          ),
      };
    },
  };

  beforeAll(async () => {
    const hero = await startHero({ ...options, start: false });
    const repo = folderAt(hero.repo);
    Object.assign(forge, { hero, repo, server: await startGitServer(join(hero.root, 'server')) });
    await prepare?.(repo, hero);
    forge.origin = forge.server.host(hero.repo);
    forge.server.logIn(hero.env.HOME);
    forge.github = await startGitHub(forge.origin);
    Object.assign(hero.env, { GITHUB_TOKEN, GITHUB_API_URL: forge.github.url, ...options.env });
    await hero.start();
  });
  afterAll(async () => {
    const { hero, server, github } = forge;
    await hero?.close();
    await Promise.all([server?.close(), github?.close()]);
    expect([...hero.slack.violations, ...github.violations]).toEqual([]);
  });
  return forge;
}
