import { baseline, type Contender, hero, type Root, rootPids, withContender } from '../contenders.js';
import { cpuPercent, peakMb, proportionalMb, residentMb, treeOf } from '../processes.js';
import { type Figure, type Row, type Sizes, timeFigure, under } from '../row.js';
import { commandMs, restartMs, sampled, spreadOf, timed } from '../timing.js';

const OPENED_AT_ONCE = 25;
/** In this time git looks at what each command changed, and V8 compacts its heap once. It is reported apart. */
const SETTLE_SECONDS = 60;
const RESTARTS = 3;
/** Near this many, polling takes a whole core. With more, the baseline's replies would take most of the run. */
const MOST_BASELINE_SESSIONS = 40;

function memoryOf(pid: number): Figure {
  return { value: residentMb(pid), unit: 'MB', note: `peak ${Math.round(peakMb(pid))}` };
}

/** Each shell has run a command, so that none is cheaper than one in use. */
async function openShells({ rig, open }: Contender, count: number): Promise<Root[]> {
  const roots: Root[] = [];
  const openOne = async () => {
    const root = await open('shell', 'host');
    await commandMs(rig, root);
    roots.push(root);
  };
  while (roots.length < count) {
    await Promise.all(Array.from({ length: Math.min(OPENED_AT_ONCE, count - roots.length) }, openOne));
  }
  return roots;
}

async function cpuOf(pids: [bridge: number, tmux: number], seconds: number): Promise<Figure> {
  const [own, tmux] = await cpuPercent(pids, seconds);
  return { value: own + tmux, unit: '%', note: `${tmux.toFixed(2)} of it tmux and panes, over ${seconds} s` };
}

async function measure(
  contender: Contender,
  { sessions, samples, idleSeconds, commands }: Sizes,
  settleSeconds: number,
) {
  const [root] = await openShells(contender, 1);
  const { bridge, tmux } = await rootPids(contender);
  await timed(commands, () => commandMs(contender.rig, root));
  const memoryOfOne = memoryOf(bridge);

  await openShells(contender, sessions - 1);
  console.error(`${Math.round(process.uptime())} s: ${sessions} shells are open`);
  const settling = await cpuOf([bridge, tmux], settleSeconds);
  const idle = await cpuOf([bridge, tmux], idleSeconds);
  const memory = memoryOf(bridge);
  const panes: Figure = { value: proportionalMb(tmux), unit: 'MB', note: `${treeOf(tmux).length} processes` };
  const latency = timeFigure(await sampled(samples, () => commandMs(contender.rig, root)));

  const restarts = [];
  for (let n = 0; n < RESTARTS; n++) restarts.push(await restartMs(contender, root));
  return { memoryOfOne, settling, idle, memory, panes, latency, restart: timeFigure(spreadOf(restarts)) };
}

export async function fleet(sizes: Sizes): Promise<Row[]> {
  const { sessions, samples, idleSeconds } = sizes;
  const fewer = (divisor: number) => ({ ...sizes, samples: Math.ceil(samples / divisor) });
  const ours = await withContender(hero, (contender) => measure(contender, fewer(2), SETTLE_SECONDS));
  // The baseline does the same in every second, so it gets a shorter look.
  const polled = Math.min(sessions, MOST_BASELINE_SESSIONS);
  const brief = { ...fewer(3), sessions: polled, commands: 1, idleSeconds: Math.ceil(idleSeconds / 6) };
  const plain = await withContender(baseline, (contender) => measure(contender, brief, brief.idleSeconds));

  const row = (name: keyof typeof ours, words: string, limit?: number): Row => ({
    measure: words,
    profile: 'host',
    hero: ours[name],
    baseline:
      name === 'memoryOfOne'
        ? plain[name]
        : { ...plain[name], note: `${polled} shells; ${plain[name].note}` },
    target: limit ? under(limit, ours[name]) : undefined,
  });
  return [
    row('settling', `CPU just after a command in each of ${sessions} shells`),
    row('idle', `Idle CPU, ${sessions} shells, all processes`, 1),
    row('memoryOfOne', "Daemon's memory, 1 shell", 120),
    row('memory', `Daemon's memory, ${sessions} shells`, 250),
    row('panes', `Memory of tmux and ${sessions} panes`),
    row('latency', `Reply to output among ${sessions} shells`),
    row('restart', `Restart with ${sessions} shells, to the first output`, 3000),
  ];
}
