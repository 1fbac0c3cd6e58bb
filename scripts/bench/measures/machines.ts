import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { joinMachine, logInAs, simulateMachine, startHub } from '../../../test/support/fleet.js';
import { until } from '../../../test/support/until.js';
import { hero, type Rig, type Root, withContender } from '../contenders.js';
import { cpuPercent, peakMb, residentMb, treeOf } from '../processes.js';
import { type Figure, type Row, type Sizes, timeFigure, under } from '../row.js';
import { commandMs, freshNumber, type Spread, sampled, spreadOf } from '../timing.js';

const SESSIONS_EACH = 20;
const JOINING_AT_ONCE = 10;
const SETTLE_MS = 5000;
const DEADLINE_MS = 600_000;

type Simulated = { machine: Awaited<ReturnType<typeof simulateMachine>>; sessions: string[] };

/** Takes turns between the two, so that both meet the same load. */
async function roundTrips(hub: Rig, roots: Root[], samples: number): Promise<Spread[]> {
  const times: number[][] = roots.map(() => []);
  let turn = 0;
  await sampled(roots.length * samples, async () => {
    const which = turn++ % roots.length;
    times[which].push(await commandMs(hub, roots[which]));
    return 0;
  });
  return times.map((each) => spreadOf(each.slice(-samples)));
}

async function simulate(hub: Rig, count: number): Promise<Simulated[]> {
  const names = Array.from({ length: count }, (_, number) => `simulated${number}`);
  const inTurn = pLimit(JOINING_AT_ONCE);
  // All join first: each join reloads the server, which can break a link, and these do not connect again.
  const logins = await inTurn.map(names, (name) => logInAs(hub, name));
  console.error(`${Math.round(process.uptime())} s: ${count} machines have joined`);
  return inTurn.map(names, async (name, number) => {
    const machine = await simulateMachine(hub, name, {}, logins[number]);
    const ids = Array.from({ length: SESSIONS_EACH }, (_, at) => number * SESSIONS_EACH + at);
    const sessions = ids.map((id) => `s${`${id}`.padStart(5, '0')}`);
    for (const id of sessions) machine.session(id);
    return { machine, sessions };
  });
}

/** Every session runs a command at once. Gives the times until the hub has stored all output, and until Slack has it. */
async function burst(hub: Rig, simulated: Simulated[]): Promise<{ storedMs: number; shownMs: number }> {
  const turnId = `turn${freshNumber()}`;
  const shown = new Set<string>();
  const stopListening = hub.slack.onChange(({ kind, message }) => {
    if ((kind === 'post' || kind === 'update') && hub.slack.textOf(message).includes(`out-${turnId}`))
      shown.add(message.thread_ts);
  });
  const startedAt = performance.now();
  for (const { machine, sessions } of simulated) {
    for (const id of sessions) {
      machine.say(id, { kind: 'turn.started', turnId });
      machine.say(id, { kind: 'output', turnId, text: `out-${turnId}\n` });
      machine.say(id, { kind: 'turn.ended', turnId, outcome: 'done', exitCode: 0 });
    }
  }
  await Promise.all(simulated.map(({ machine }) => machine.copied()));
  const storedMs = performance.now() - startedAt;
  const due = simulated.length * SESSIONS_EACH;
  await until(
    () => `output in ${due} threads, not ${shown.size}`,
    () => shown.size >= due,
    DEADLINE_MS,
  );
  stopListening();
  return { storedMs, shownMs: performance.now() - startedAt };
}

function memoryOfHub({ process: { pid } }: Rig): Figure {
  const nats = treeOf(pid).find(({ name }) => name === 'nats-server');
  if (!nats) throw new Error('The hub runs no nats-server.');
  const [own, server] = [pid, nats.pid].map(residentMb);
  const peak = Math.round(peakMb(pid) + peakMb(nats.pid));
  return { value: own + server, unit: 'MB', note: `${Math.round(server)} of it nats-server; peak ${peak}` };
}

async function measure(hub: Rig, { samples, idleSeconds, machines: count }: Sizes): Promise<Row[]> {
  await joinMachine(hub, 'laptop', {
    env: { HERO_FLEET_PROFILE: 'host', HERO_MAX_INPUTS_PER_MINUTE: '1000000' },
  });
  const roots: Root[] = [];
  for (const name of ['hub', 'laptop'])
    roots.push((await hub.open(`shell app --profile host --on ${name}`)).card);
  const [local, remote] = await roundTrips(hub, roots, samples);
  const added: Figure = { value: remote.median - local.median, unit: 'ms' };

  const simulated = await simulate(hub, count);
  // The first also waits for the cards.
  await burst(hub, simulated);
  console.error(`${Math.round(process.uptime())} s: their sessions have threads`);
  const { storedMs, shownMs } = await burst(hub, simulated);
  await delay(SETTLE_MS);
  const seconds = Math.ceil(idleSeconds / 3);
  const [idle] = await cpuPercent([hub.process.pid], seconds);
  const [localAmong, remoteAmong] = await roundTrips(hub, roots, Math.ceil(samples / 2));
  const memory = memoryOfHub(hub);
  const offline = (await hub.ask('machines')).data.filter(({ online }) => !online);
  if (offline.length > 0) throw new Error(`${offline.length} machines went offline.`);

  const among = `${count} machines and ${count * SESSIONS_EACH} sessions`;
  const row = (measure: string, hero: Figure, target?: Row['target']): Row => ({
    measure,
    profile: 'host',
    hero,
    target,
  });
  return [
    row('Reply to output, on the hub', timeFigure(local)),
    row('Reply to output, on another machine', timeFigure(remote)),
    row('What the other machine adds', added, under(10, added)),
    row(`Hub's memory, ${among}`, memory, under(400, memory)),
    row('Its idle CPU', { value: idle, unit: '%', note: `over ${seconds} s` }),
    row('Reply to output beside them, on the hub', timeFigure(localAmong)),
    row('Reply to output beside them, on another machine', timeFigure(remoteAmong)),
    row('Output from all those sessions at once, until stored', { value: storedMs, unit: 'ms' }),
    row('The same, until in Slack', { value: shownMs, unit: 'ms' }),
  ];
}

export function machines(sizes: Sizes): Promise<Row[]> {
  return withContender(hero, ({ rig }) => measure(rig, sizes), startHub);
}
