import { rootPids, withEach } from '../contenders.js';
import { treeOf } from '../processes.js';
import type { Figure, Row, Sizes } from '../row.js';
import { commandMs, replyMs, type Spread, sampled } from '../timing.js';

const MOST_TIMES = 3;

function slowdown({ usual, beside }: { usual: Spread; beside: Spread }): Figure {
  const [from, to, p90] = [usual.median, beside.median, beside.p90].map(Math.round);
  const note = `${from} to ${to} ms, p90 ${p90}, n=${beside.samples}`;
  return { value: beside.median / usual.median, unit: '×', note };
}

export async function flood({ samples }: Sizes): Promise<Row[]> {
  const { ours, plain } = await withEach(async (contender) => {
    const { rig, open } = contender;
    const [quiet, loud] = [await open('shell', 'host'), await open('shell', 'host')];
    const latency = () => sampled(Math.ceil(samples / 2), () => commandMs(rig, quiet));
    const usual = await latency();
    await replyMs(rig, loud, 'yes', 'y\ny');
    const beside = await latency();
    const { tmux } = await rootPids(contender);
    if (!treeOf(tmux).some(({ name }) => name === 'yes'))
      throw new Error('`yes` ended before the samples did.');
    return slowdown({ usual, beside });
  });
  return [
    {
      measure: 'A quiet shell beside `yes`, against its usual',
      profile: 'host',
      hero: ours,
      baseline: plain,
      target: { words: `at most ${MOST_TIMES}×`, met: ours.value <= MOST_TIMES },
    },
  ];
}
