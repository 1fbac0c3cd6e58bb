import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, loadavg, release, totalmem } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../src/domain/errors.js';
import { closeAll, RATE_SCALE } from './contenders.js';
import { dashboard } from './measures/dashboard.js';
import { fleet } from './measures/fleet.js';
import { flood } from './measures/flood.js';
import { cli, launch, memory, rest } from './measures/footprint.js';
import { journal } from './measures/journal.js';
import { claude, shell, stream } from './measures/latency.js';
import { machines } from './measures/machines.js';
import { builds, gaps, reactions } from './measures/rates.js';
import { sandbox } from './measures/sandbox.js';
import { text } from './measures/text.js';
import { report } from './report.js';
import type { Row } from './row.js';

const MEASURES = {
  shell,
  claude,
  stream,
  builds,
  reactions,
  gaps,
  launch,
  cli,
  memory,
  rest,
  flood,
  sandbox,
  journal,
  fleet,
  machines,
  dashboard,
  text,
};

function count(text: string): number {
  if (!/^[1-9]\d{0,7}$/.test(text))
    throw new InvalidArgumentError('Give a whole number above 0, such as 200.');
  return Number(text);
}

const program = new Command('npm run bench --')
  .description('Measures the built daemon on the Slack stand-in, beside two plain bridges.')
  .addOption(new Option('--only <name...>', 'take only these measures').choices(Object.keys(MEASURES)))
  .option('--sessions <n>', 'shells in `fleet`', count, 200)
  .option('--samples <n>', 'replies for a latency; the slower measures take a share of it', count, 30)
  .option('--commands <n>', 'what one shell runs before memory is read, in `fleet`', count, 200)
  .option('--idle-seconds <n>', 'how long idle CPU is watched', count, 60)
  .option('--journal-rows <n>', 'the larger journal; the smaller has a tenth', count, 1_000_000)
  .option('--texts <n>', 'random texts for each function and length, in `text`', count, 100)
  .option('--seed <n>', 'decides those texts', count, 1)
  .option('--machines <n>', 'simulated machines with 20 sessions each, in `machines`', count, 50)
  .option('--json', 'print the result as JSON')
  .parse();
if (process.platform !== 'linux') program.error('The benchmark reads /proc, so it runs on Linux only.');
const { only = Object.keys(MEASURES), json, ...sizes } = program.opts();

const abandon = () => closeAll().then(() => process.exit(130));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, abandon);
for (const output of [process.stdout, process.stderr]) output.on('error', abandon);

const machine = [
  `${availableParallelism()} cores of ${cpus()[0]?.model}`,
  `${Math.round(totalmem() / 2 ** 30)} GB`,
  `Linux ${release()}`,
  `Node ${process.versions.node}`,
  execFileSync('tmux', ['-V'], { encoding: 'utf8' }).trim(),
].join(', ');
const loadBefore = loadavg()[0];
const elapsed = () => Math.round(process.uptime());

const rows: Row[] = [];
const failures: string[] = [];
for (const name of only) {
  console.error(`${elapsed()} s: ${name}`);
  try {
    rows.push(...(await MEASURES[name](sizes)));
  } catch (error) {
    failures.push(`Could not measure ${name}: ${messageOf(error)}`);
  }
}

const seconds = elapsed();
const setting = `${machine}.\nLoad average ${loadBefore} before. Slack's rates times ${RATE_SCALE}, unless a row says otherwise. Took ${seconds} s.`;
const printed = json
  ? JSON.stringify({ machine, loadBefore, rateScale: RATE_SCALE, sizes, seconds, rows, failures })
  : [report(rows), setting, ...failures].join('\n\n');
// The stand-ins leave timers behind, which would hold the process for half a minute.
process.stdout.write(`${printed}\n`, () => process.exit(failures.length > 0 ? 1 : 0));
