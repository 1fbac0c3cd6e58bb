import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Daemon } from './daemon.js';
import { Dice } from './dice.js';
import { examine, killsInHandOver, type People } from './evidence.js';
import { crashAtEachStep, type Scenario } from './exhaustive.js';
import { Fleet } from './fleet.js';
import { type FleetFault, FleetFaults } from './fleet-faults.js';
import { Incidents, type Kind } from './incidents.js';
import { type Findings, failuresOf } from './judge.js';
import { Killer } from './killer.js';
import { scriptModel } from './model-script.js';
import { Planner } from './planner.js';
import { type Hero, nextChange, Tally } from './rig.js';
import { Shipper } from './shipper.js';
import { SlackFaults } from './slack-faults.js';
import { RUNTIMES } from './tasks.js';
import { User } from './user.js';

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
  incidents: Kind[];
  /** The sessions run on this many other machines, and these faults take the place of incidents. */
  fleet?: { machines: number; faults: FleetFault[] };
  /** A folder on a small disk of its own, if there is one to fill. */
  home?: string;
  /** In place of random faults: crash at each step of these, or at one step in `stride`. */
  exhaustive?: { scenarios: Scenario[]; stride: number };
}

export interface Result extends Findings {
  seed: number;
  seconds: number;
  kills: Tally;
  killsInHandOver: number;
  faults: Tally;
  incidents: Tally;
  lostFrames: number;
  /** By scenario and kind of step, the crashes of the exhaustive mode. */
  crashPoints: Tally;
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
  const daemon = await Daemon.start(plan.home, plan.fleet !== undefined);
  const { hero } = daemon;
  const over = new AbortController();
  try {
    const fleet = await Fleet.start(daemon, plan.fleet?.machines ?? 0);
    const users: User[] = [];
    const prompts: string[] = [];
    for (const { model } of [hero, ...fleet.heroes])
      scriptModel(model, () => users.flatMap(({ sent }) => sent), prompts);
    for (const runtime of RUNTIMES)
      users.push(await fleet.seat(runtime, (view, thread) => new User(view, runtime, thread, plan.seed)));
    const planner = await fleet.seat('shell', (view, thread) => new Planner(view, thread, plan.seed));
    const killer = new Killer(daemon, users, new Dice(plan.seed, 'kills'));
    const faults = new SlackFaults(hero, new Dice(plan.seed, 'faults'));
    const incidents = new Incidents(daemon, users, [planner], new Dice(plan.seed, 'incidents'));
    const fleetFaults = new FleetFaults(daemon, fleet, new Dice(plan.seed, 'fleet'));
    const { hits } = plan.fleet ? fleetFaults : incidents;
    const wantedHits = (plan.fleet?.faults ?? plan.incidents).length;
    const shipping = await hero.open('shell ship');
    await hero.ask('stop', { session: shipping.id });
    const shipper = new Shipper(
      hero,
      daemon.forge,
      shipping,
      (since) => incidents.setBackAt >= since,
      plan.seed,
    );
    const people = { users, shipper, planner };
    const everyone = [...users, shipper, planner];
    const crashPoints = new Tally();
    const progress = setInterval(() => {
      const inputs = users.flatMap(({ sent }) => sent).length;
      const kills = killer.kills.total + crashPoints.total;
      tell(`${kills} kills, ${faults.hits.total} Slack faults, ${hits.total} incidents, ${inputs} inputs`);
    }, 15_000);
    over.signal.addEventListener('abort', () => clearInterval(progress));

    const calm = new AbortController();
    const stop = AbortSignal.any([signal, calm.signal, over.signal]);
    const atRandom = async () => {
      const talking = Promise.all(everyone.map((user) => user.talk(stop)));
      // Each kind of trouble keeps pace with the others, so that they mix.
      const killed = (more = 0) =>
        plan.kills ? (killer.kills.total + daemon.crashes + more) / plan.kills : 1;
      const met = (more = 0) => (wantedHits ? (hits.total + more) / wantedHits : 1);
      await Promise.all([
        killer.run(plan.kills, () => killed() > met(2), stop),
        incidents.run(plan.incidents, () => met() > killed(2), stop),
        fleetFaults.run(plan.fleet?.faults ?? [], () => met() > killed(2), stop),
        faults.run(plan.faults, () => Math.min(killed(), met()), stop),
      ]);
      calm.abort();
      await talking;
      // No excuse covers these, so they show that each session still works.
      for (const user of [...users, planner]) user.send('quick');
    };
    const trouble = async () => {
      await (plan.exhaustive
        ? crashAtEachStep(daemon, everyone, plan.exhaustive, crashPoints, stop)
        : atRandom());
      await settle(hero, () => examine(hero, people, prompts, []));
    };
    const problems: string[] = [];
    await Promise.race([trouble(), ...everyone.map((user) => user.answerCards(over.signal))]).catch(
      (error) => {
        problems.push(`The run could not go on: ${error.message.slice(0, 500)}`);
      },
    );
    calm.abort();

    const journal = await hero.audit();
    const findings = examine(hero, people, prompts, journal);
    findings.problems.push(
      ...problems,
      ...incidents.problems,
      ...fleetFaults.problems,
      ...(await fleet.problems()),
    );
    const crashes = daemon.crashes + Number(hero.process.exitCode !== null);
    if (crashes > 0) findings.problems.push(`The daemon ended by itself ${crashes} times`);
    if (signal.aborted) findings.problems.push('The run was interrupted');
    const chain = await hero.cli('audit', 'verify');
    if (chain.code !== 0) findings.problems.push(`hero audit verify: ${chain.stdout}${chain.stderr}`);

    const habits = new Tally();
    for (const [habit, times] of users.flatMap(({ did }) => Object.entries(did))) habits.add(habit, times);
    const failures = failuresOf(findings);
    const handingOver = plan.fleet ? await Promise.all(fleet.heroes.map((each) => each.audit())) : [journal];
    return {
      ...findings,
      seed: plan.seed,
      seconds: Math.round((Date.now() - startedAt) / 1000),
      kills: killer.kills,
      killsInHandOver: handingOver.reduce((sum, each) => sum + killsInHandOver(each), 0),
      faults: faults.hits,
      incidents: hits,
      lostFrames: incidents.lostFrames,
      crashPoints,
      habits: habits.counts,
      failures,
      keptIn: failures.length > 0 ? keep(hero, fleet, people, journal, failures) : undefined,
    };
  } finally {
    over.abort();
    await daemon.close();
  }
}

/** Waits, with no help to the daemon, until the threads have stopped changing. */
async function settle(hero: Hero, findings: () => Findings): Promise<void> {
  const isWork = ({ kind }) => /^(post|update|delete|reaction)$/.test(kind);
  const isComplete = () => Object.values(findings().comparisons).every(({ lost }) => !lost.length);
  const deadline = Date.now() + LONGEST_SETTLE_MS;
  let changedAt = Date.now();
  while (Date.now() < Math.min(changedAt + GIVE_UP_MS, deadline)) {
    if (await nextChange(hero, isWork, QUIET_MS)) changedAt = Date.now();
    else if (isComplete()) return;
  }
}

function keep(hero: Hero, fleet: Fleet, people: People, journal: object[], failures: string[]): string {
  const { shipper, planner } = people;
  const users = [...people.users, planner];
  const dir = mkdtempSync(join(tmpdir(), 'hero-proof-'));
  const asLines = (items: object[]) => items.map((item) => JSON.stringify(item)).join('\n');
  for (const { runtime, thread } of [...users, shipper])
    writeFileSync(join(dir, `${runtime}-thread.txt`), thread.render());
  const tasks = users.flatMap(({ sent }) =>
    sent.map(({ id, sentAt, doneAt, excused }) => ({ id, sentAt, doneAt, excused })),
  );
  writeFileSync(
    join(dir, 'tasks.jsonl'),
    asLines([...tasks, ...users.map(({ runtime, excuses }) => ({ runtime, excuses }))]),
  );
  writeFileSync(join(dir, 'failures.txt'), failures.join('\n'));
  writeFileSync(join(dir, 'journal.jsonl'), asLines(journal));
  writeFileSync(join(dir, 'slack-calls.jsonl'), asLines(hero.slack.calls));
  writeFileSync(join(dir, 'daemon.log'), hero.log);
  for (const { name, hero } of fleet.machines) writeFileSync(join(dir, `${name}.log`), hero.log);
  return dir;
}
