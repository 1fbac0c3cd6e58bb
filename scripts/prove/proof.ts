import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startHero } from '../../test/support/hero.js';
import { Dice } from './dice.js';
import { examine, killsInHandOver } from './evidence.js';
import { type Findings, failuresOf } from './judge.js';
import { Killer } from './killer.js';
import { scriptModel } from './model-script.js';
import { type Hero, nextChange, Tally } from './rig.js';
import { SlackFaults } from './slack-faults.js';
import { RUNTIMES } from './tasks.js';
import { User } from './user.js';

/** Slack's retries of an event come after 6 and 30 seconds, so that they land within the run. */
const RETRY_SCALE = 10;
/** With nothing missing, this much quiet ends the run. It gives a late repeat the time to show. */
const QUIET_MS = 4000;
/** With something missing, this much quiet means that it will not come. */
const GIVE_UP_MS = 45_000;
/** On a busy machine the sessions may have minutes of replies to work off. */
const LONGEST_SETTLE_MS = 20 * 60_000;

export interface Plan {
  seed: number;
  kills: number;
  faults: number;
}

export interface Result extends Findings {
  seed: number;
  seconds: number;
  kills: Tally;
  killsInHandOver: number;
  faults: Tally;
  habits: Record<string, number>;
  failures: string[];
  /** After a failure, the folder that holds the threads, the journal and the daemon's log. */
  keptIn?: string;
}

/** `signal` ends the trouble early. What was sent until then is still judged. */
export async function prove(
  plan: Plan,
  tell: (progress: string) => void,
  signal: AbortSignal,
): Promise<Result> {
  const startedAt = Date.now();
  const hero = await startHero({ slack: { retryScale: RETRY_SCALE } });
  const over = new AbortController();
  try {
    const users: User[] = [];
    scriptModel(hero.model, () => users.flatMap(({ sent }) => sent));
    for (const runtime of RUNTIMES) {
      users.push(new User(hero, runtime, await hero.open(`${runtime} app`, { ready: false }), plan.seed));
    }
    const killer = new Killer(hero, users, new Dice(plan.seed, 'kills'));
    const faults = new SlackFaults(hero, new Dice(plan.seed, 'faults'));
    const progress = setInterval(() => {
      const inputs = users.flatMap(({ sent }) => sent).length;
      tell(`${killer.kills.total} kills, ${faults.hits.total} Slack faults, ${inputs} inputs`);
    }, 15_000);
    over.signal.addEventListener('abort', () => clearInterval(progress));

    const trouble = async () => {
      const calm = new AbortController();
      const stop = AbortSignal.any([signal, calm.signal, over.signal]);
      const talking = Promise.all(users.map((user) => user.talk(stop)));
      const share = () => (plan.kills > 0 ? (killer.kills.total + killer.crashes) / plan.kills : 1);
      await Promise.all([killer.run(plan.kills, stop), faults.run(plan.faults, share, stop)]);
      calm.abort();
      await talking;
      await settle(hero, users);
    };
    await Promise.race([trouble(), ...users.map((user) => user.answerCards(over.signal))]);

    const journal = await hero.audit();
    const findings = examine(hero, users, journal);
    const crashes = killer.crashes + Number(hero.process.exitCode !== null);
    if (crashes > 0) findings.problems.push(`The daemon ended by itself ${crashes} times`);
    if (signal.aborted) findings.problems.push('The run was interrupted');
    const chain = await hero.cli('audit', 'verify');
    if (chain.code !== 0) findings.problems.push(`hero audit verify: ${chain.stdout}${chain.stderr}`);

    const habits = new Tally();
    for (const [habit, times] of users.flatMap(({ did }) => Object.entries(did))) habits.add(habit, times);
    const failures = failuresOf(findings);
    return {
      ...findings,
      seed: plan.seed,
      seconds: Math.round((Date.now() - startedAt) / 1000),
      kills: killer.kills,
      killsInHandOver: killsInHandOver(journal),
      faults: faults.hits,
      habits: habits.counts,
      failures,
      keptIn: failures.length > 0 ? keep(hero, users, journal) : undefined,
    };
  } finally {
    over.abort();
    await hero.close();
  }
}

/** Waits, with no help to the daemon, until the threads have stopped changing. */
async function settle(hero: Hero, users: User[]): Promise<void> {
  const isWork = ({ kind }) => /^(post|update|delete|reaction)$/.test(kind);
  const isComplete = () =>
    Object.values(examine(hero, users, []).comparisons).every(({ lost }) => !lost.length);
  const deadline = Date.now() + LONGEST_SETTLE_MS;
  let changedAt = Date.now();
  while (Date.now() < Math.min(changedAt + GIVE_UP_MS, deadline)) {
    if (await nextChange(hero, isWork, QUIET_MS)) changedAt = Date.now();
    else if (isComplete()) return;
  }
}

function keep(hero: Hero, users: User[], journal: object[]): string {
  const dir = mkdtempSync(join(tmpdir(), 'hero-proof-'));
  const asLines = (items: object[]) => items.map((item) => JSON.stringify(item)).join('\n');
  for (const { runtime, thread } of users) writeFileSync(join(dir, `${runtime}-thread.txt`), thread.render());
  writeFileSync(join(dir, 'journal.jsonl'), asLines(journal));
  writeFileSync(join(dir, 'slack-calls.jsonl'), asLines(hero.slack.calls));
  writeFileSync(join(dir, 'daemon.log'), hero.log);
  return dir;
}
