// What Hero costs before it does any work: its start, its command line, and sessions at rest.

import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { until } from '../../../test/support/until.js';
import { type Contender, hero, rootPids, streamBridge, withContender, withEach } from '../contenders.js';
import { cpuPercent, residentMb } from '../processes.js';
import { atMostTimes, type Figure, type Row, type Sizes, timeFigure, under } from '../row.js';
import { promptMs, spreadOf, timed } from '../timing.js';

const LAUNCHES = 5;
const PROMPTS = 10;
const RESTING_SHELLS = 40;

async function launchMs({ rig, start }: Contender): Promise<number> {
  await rig.kill();
  await until('the old connection to close', () => !rig.slack.connections);
  let connectedAt = 0;
  const stopListening = rig.slack.onChange(({ kind, at }) => {
    if (kind === 'connect') connectedAt ||= at;
  });
  const launchedAt = performance.now();
  await start();
  stopListening();
  return connectedAt - launchedAt;
}

export async function launch(): Promise<Row[]> {
  const measure = async (contender: Contender): Promise<Figure> => {
    const times = [];
    for (let n = 0; n < LAUNCHES; n++) times.push(await launchMs(contender));
    return timeFigure(spreadOf(times));
  };
  const ours = await withContender(hero, measure);
  const baseline = await withContender(streamBridge, measure);
  return [
    {
      measure: "Launch to Slack's connection, beside a bridge with no terminal",
      profile: '',
      hero: ours,
      baseline,
      target: under(1000, ours),
    },
  ];
}

/** The two take turns, so that both meet the same load. */
export function cli({ samples }: Sizes): Promise<Row[]> {
  return withContender(hero, async ({ rig, open }) => {
    await open('shell', 'host');
    const nodeMs = async (...args: string[]): Promise<number> =>
      (await timed(1, () => promisify(execFile)(process.execPath, args, { cwd: rig.cwd, env: rig.env })))
        .median;
    const times = { ours: [] as number[], bare: [] as number[] };
    for (let n = 0; n < Math.ceil(samples / 3); n++) {
      times.ours.push(await nodeMs(rig.bin, 'sessions'));
      times.bare.push(await nodeMs('-e', '0'));
    }
    const [ours, baseline] = [timeFigure(spreadOf(times.ours)), timeFigure(spreadOf(times.bare))];
    const target = atMostTimes(4, ours, baseline);
    return [
      { measure: '`hero sessions`, beside `node -e 0`', profile: 'host', hero: ours, baseline, target },
    ];
  });
}

export async function memory(): Promise<Row[]> {
  const measure = async ({ rig, open }: Contender): Promise<Figure> => {
    const root = await open('claude', 'workspace');
    await timed(PROMPTS, () => promptMs(rig, root));
    return { value: residentMb(rig.process.pid), unit: 'MB' };
  };
  const ours = await withContender(hero, measure);
  const baseline = await withContender(streamBridge, measure);
  return [
    {
      measure: "Daemon's memory with one Claude Code, beside a bridge with no terminal",
      profile: 'workspace',
      hero: ours,
      baseline,
      target: under(90, ours),
    },
  ];
}

export async function rest(): Promise<Row[]> {
  const { ours, plain } = await withEach(async (contender): Promise<Figure> => {
    await Promise.all(Array.from({ length: RESTING_SHELLS }, () => contender.open('shell', 'host')));
    const { bridge, tmux } = await rootPids(contender);
    await delay(5000);
    const [own, panes] = await cpuPercent([bridge, tmux], 10);
    return { value: own + panes, unit: '%', note: `${panes.toFixed(2)} of it tmux and panes` };
  });
  const ratio = plain.value / ours.value;
  return [
    {
      measure: `CPU of ${RESTING_SHELLS} shells, 5 to 15 s after they start`,
      profile: 'host',
      hero: ours,
      baseline: plain,
      target: { words: `under 1/50 of the baseline's (is 1/${ratio.toFixed(0)})`, met: ratio > 50 },
    },
  ];
}
