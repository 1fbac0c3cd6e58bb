import { hero, rootPids, withContender } from '../contenders.js';
import { cpuPercent, proportionalMb, treeOf } from '../processes.js';
import { type Figure, type Row, type Sizes, timeFigure } from '../row.js';
import { commandMs, sampled, spreadOf } from '../timing.js';

/** Pages of Node and bash are shared, so the cost of a session is what further ones add to the first. */
const FURTHER = 3;

function costsUnder(profile: string, { samples, idleSeconds }: Sizes): Promise<Row[]> {
  return withContender(hero, async (contender) => {
    const root = await contender.open('shell', profile);
    const { tmux } = await rootPids(contender);
    const first = { megabytes: proportionalMb(tmux), processes: treeOf(tmux).length };

    const starts = [];
    for (let n = 0; n < FURTHER; n++) {
      const askedAt = performance.now();
      await contender.open('shell', profile);
      starts.push(performance.now() - askedAt);
    }
    const megabytes = (proportionalMb(tmux) - first.megabytes) / FURTHER;
    const processes = (treeOf(tmux).length - first.processes) / FURTHER;
    const latency = await sampled(Math.ceil(samples / 2), () => commandMs(contender.rig, root));
    const seconds = Math.ceil(idleSeconds / 6);
    const [cpu] = await cpuPercent([tmux], seconds);

    const figures: Record<string, Figure> = {
      start: timeFigure(spreadOf(starts)),
      'reply to output': timeFigure(latency),
      memory: { value: megabytes, unit: 'MB', note: `${Math.round(processes)} processes` },
      'idle CPU of its pane': { value: cpu / (FURTHER + 1), unit: '%', note: `over ${seconds} s` },
    };
    return Object.entries(figures).map(([name, figure]) => ({
      measure: `One more shell: ${name}`,
      profile,
      hero: figure,
    }));
  });
}

export async function sandbox(sizes: Sizes): Promise<Row[]> {
  const open = await costsUnder('host', sizes);
  const confined = await costsUnder('workspace', sizes);
  return open.flatMap((row, n) => [row, confined[n]]);
}
