import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { startGitServer } from '../../test/support/git-server.js';
import { GITHUB_TOKEN, startGitHub } from '../../test/support/github.js';
import { createRepo } from '../../test/support/hero.js';
import { folderAt } from '../../test/workspace/checkout.js';
import { Dice } from './dice.js';
import { type Comparison, compare } from './judge.js';
import type { Hero, Thread } from './rig.js';

const BRANCH = 'work';
const GLANCE_MS = 300;
const CLICK_AGAIN_MS = 1000;
/** After an incident that may have cost a verb or a click, the user asks again this soon. */
const ASK_AGAIN_MS = 15_000;
const GIVE_UP_MS = 300_000;
const LABELS = { push: 'Push', pr: 'Open pull request' };

interface Shipment {
  /** The name of its one file, and its pull request's title. */
  id: string;
  verb: keyof typeof LABELS;
  isCancelled: boolean;
  sentAt: number;
  asks: number;
  askedAt: number;
  clickedAt?: number;
  doneAt?: number;
  /** A stale card took the place of its own. */
  metStale?: boolean;
}

/** A repo of its own, `ship`, on a git server and the GitHub stand-in. Call it before the daemon starts. */
export async function startForge(hero: Hero) {
  const repo = folderAt(join(hero.root, 'ship'));
  createRepo(repo.path, hero.env);
  const server = await startGitServer(join(hero.root, 'server'));
  const origin = server.host(repo.path);
  server.logIn(hero.env.HOME);
  repo.git('switch', '-qc', BRANCH);
  const github = await startGitHub(origin);
  // A long run would use up an hour's calls.
  Object.assign(github.quota, { limit: 1e6, remaining: 1e6 });
  Object.assign(hero.env, {
    GITHUB_TOKEN,
    GITHUB_API_URL: github.url,
    HERO_REPOS: `${hero.env.HERO_REPOS},ship=${repo.path}`,
  });
  return { repo, origin, github, close: () => Promise.all([server.close(), github.close()]) };
}

/** The person who ships one new file after another, by `!push` or `!pr`, and cancels some. */
export class Shipper {
  readonly runtime = 'shipping';
  readonly sent: Shipment[] = [];
  readonly problems: string[] = [];
  private readonly dice: Dice;

  /** `wasSetBack` tells whether, since some time, the database has gone back or the disk been full. */
  constructor(
    private readonly hero: Hero,
    private readonly forge: Awaited<ReturnType<typeof startForge>>,
    readonly thread: Thread,
    private readonly wasSetBack: (since: number) => boolean,
    seed: number,
  ) {
    this.dice = new Dice(seed, 'shipping');
  }

  async talk(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const task = this.send();
      while (!task.doneAt && Date.now() < task.sentAt + GIVE_UP_MS) await delay(GLANCE_MS);
      if (!task.doneAt) return void this.problems.push(`${task.id} (${task.verb}) came to no end`);
      await delay(this.dice.between(0, 4000));
    }
  }

  send(shape?: string): Shipment {
    const verb = (shape ?? this.dice.pick({ push: 1, pr: 1 })) as Shipment['verb'];
    const id = `ship-${this.sent.length + 1}.txt`;
    const task = {
      id,
      verb,
      isCancelled: !shape && this.dice.oneIn(5),
      sentAt: Date.now(),
      asks: 0,
      askedAt: 0,
    };
    this.forge.repo.put(id, `${id}\n`);
    this.sent.push(task);
    this.ask(task);
    return task;
  }

  async answerCards(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const task = this.sent.at(-1);
      if (task && !task.doneAt && Date.now() < task.sentAt + GIVE_UP_MS) this.advance(task);
      await delay(GLANCE_MS);
    }
  }

  comparisons(): Record<string, Comparison> {
    const { origin, github } = this.forge;
    const due = this.sent.filter(({ isCancelled }) => !isCancelled);
    const log = origin.tip(BRANCH)
      ? origin.git('log', '--reverse', '--format=%x00%s', '--name-only', `main..${BRANCH}`)
      : '';
    // A commit goes by its file or, if it is empty, by its subject.
    const commits = log
      .split('\0')
      .slice(1)
      .map((commit) => commit.match(/ship-\d+\.txt/g)?.at(-1) ?? commit);
    return {
      'shipping: commits pushed': compare(
        due.map(({ id }) => id),
        commits,
      ),
      'shipping: pull requests opened': compare(
        due.filter(({ verb }) => verb === 'pr').map(({ id }) => id),
        github.pulls.map(({ title }) => title),
      ),
    };
  }

  private ask(task: Shipment): void {
    task.asks++;
    task.askedAt = Date.now();
    this.thread.say(task.verb === 'pr' ? `!pr ${task.id}` : '!push');
  }

  private advance(task: Shipment): void {
    const { slack } = this.hero;
    const { repo, origin, github } = this.forge;
    const replies = this.thread.replies().filter(({ ts }) => ts * 1000 >= task.sentAt - 1000);
    const card = replies.findLast(
      (message) => slack.buttonsOf(message).includes('Cancel') && slack.textOf(message).includes(task.id),
    );
    const maySuffer = this.wasSetBack(task.sentAt);
    const isPushed = origin.tip(BRANCH) && origin.git('ls-tree', BRANCH, task.id);
    if (isPushed && !task.clickedAt) this.problems.push(`${task.id} was pushed before its card was answered`);

    const pull = github.pulls.find(({ title }) => title === task.id);
    const words = task.verb === 'pr' ? `: ${task.id}` : `Pushed \`${origin.tip(BRANCH).slice(0, 7)}\``;
    const told = replies.filter(
      (message) =>
        /^(Pushed|Pull request #)/m.test(slack.textOf(message)) && slack.textOf(message).includes(words),
    );
    if (told.length > task.asks && !maySuffer)
      this.problems.push(`The thread tells of ${task.id} ${told.length} times`);
    // A card that the database has lost keeps its buttons.
    const isDropped = task.clickedAt && (!card || maySuffer);
    const isShipped = isPushed && (task.verb === 'push' || pull) && (told.length > 0 || maySuffer);
    if (task.isCancelled ? isDropped : isShipped) {
      if (pull) pull.state = 'closed';
      if (task.isCancelled) rmSync(join(repo.path, task.id));
      task.doneAt = Date.now();
    } else if (card && Date.now() > (task.clickedAt ?? 0) + CLICK_AGAIN_MS && slack.connections) {
      // A card from a verb that came late, or from an earlier card, may have that one's title.
      const isOwn = task.verb === 'push' || JSON.stringify(card).includes(`"initial_value":"${task.id}"`);
      const isStale =
        !isOwn ||
        slack.textOf(card).includes('have moved') ||
        !slack.buttonsOf(card).includes(LABELS[task.verb]);
      const label = task.isCancelled || isStale ? 'Cancel' : LABELS[task.verb];
      task.clickedAt = Date.now();
      task.metStale ||= isStale;
      for (let left = this.dice.between(1, 2); left > 0; left--)
        slack.click({ message: card, label }).catch(() => {});
    }
    // A verb that seems late, as after a jump of the clock, is refused.
    const mayAskAgain = maySuffer || (!card && (task.metStale || !task.clickedAt));
    if (!task.doneAt && mayAskAgain && Date.now() > task.askedAt + ASK_AGAIN_MS) this.ask(task);
  }
}
