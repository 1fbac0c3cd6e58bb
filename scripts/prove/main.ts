import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError, Option } from 'commander';
import { Dice } from './dice.js';
import { SCENARIOS } from './exhaustive.js';
import { FLEET_FAULTS } from './fleet-faults.js';
import { CONTROLS, MACHINE_FAULTS } from './incidents.js';
import { type Plan, prove } from './proof.js';
import { report } from './report.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
const INCIDENTS = { ...MACHINE_FAULTS, ...CONTROLS };
/** One for each session that can be placed. */
const MOST_MACHINES = 4;

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number, such as 200.');
  return Number(text);
}

const program = new Command('npm run prove --')
  .description(
    'Kills the daemon and breaks Slack and the machine under busy sessions, then checks what arrived.',
  )
  .option('--seed <n>', 'fixes the choices, though not the timing (default: a random one)', wholeNumber)
  .option('--kills <n>', 'how often to kill the daemon (default: 200)', wholeNumber)
  .option('--faults <n>', 'how many Slack faults must hit', wholeNumber, 200)
  .option(
    '--incidents <n>',
    'faults of the machine and control verbs (default: a fifth of the kills)',
    wholeNumber,
  )
  .addOption(
    new Option('--only <kinds...>', 'the kinds of incident').choices(
      Object.keys({ ...INCIDENTS, ...FLEET_FAULTS }),
    ),
  )
  .addOption(
    new Option(
      '--machines <n>',
      'run the sessions on other machines; incidents are then faults of those, NATS and the network',
    )
      .argParser(wholeNumber)
      .conflicts('exhaustive'),
  )
  .addOption(
    new Option(
      '--exhaustive [scenarios...]',
      'instead, crash after each commit and outside call in turn',
    ).choices(Object.keys(SCENARIOS)),
  )
  .option('--stride <n>', 'with --exhaustive, crash at only one step in n', wholeNumber, 1)
  .option('--json', 'print the result as JSON')
  .addOption(new Option('--home <folder>').hideHelp())
  .parse();
const options = program.opts();
const {
  json,
  home,
  faults,
  machines,
  seed = randomInt(1e6),
  kills = 200,
  incidents = Math.floor(kills / 5),
} = options;
const weightOf = machines ? FLEET_FAULTS : INCIDENTS;

if (machines > MOST_MACHINES)
  program.error(`--machines takes at most ${MOST_MACHINES}, one for each session.`);
if (machines && process.platform !== 'linux') program.error('--machines needs network namespaces, so Linux.');
const stray = options.only?.find((kind) => !(kind in weightOf));
if (stray) program.error(`"${stray}" is an incident of a run ${machines ? 'without' : 'with'} --machines.`);

/** Each kind once before any is drawn by its weight, so that a short run meets them all. */
function drawIncidents<Kind extends string>(): Kind[] {
  const kinds: Kind[] = (options.only ?? Object.keys(weightOf)).filter(
    (kind) => kind !== 'full disk' || process.platform === 'linux',
  );
  const dice = new Dice(seed, 'kinds');
  const weights = Object.fromEntries(kinds.map((kind) => [kind, weightOf[kind]]));
  return Array.from({ length: incidents }, (_, at) => kinds[at] ?? (dice.pick(weights) as Kind));
}

/** Runs this again as the same user, in a mount namespace where the daemon has a small disk of its own to fill. */
async function runOnSmallDisk(): Promise<number> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'hero-disk-')));
  const asMe = `unshare --map-user=${process.getuid()} --map-group=${process.getgid()}`;
  const script = `mount -t tmpfs -o size=512m,mode=700 none "$0" && exec ${asMe} "$@"`;
  const self = [
    process.execPath,
    fileURLToPath(new URL('../run.js', import.meta.url)),
    ...process.argv.slice(1),
  ];
  const again = [...self, '--seed', `${seed}`, '--home', folder];
  const child = spawn('unshare', ['-rm', 'sh', '-c', script, folder, ...again], { stdio: 'inherit' });
  for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, 'exit');
  rmdirSync(folder);
  return code ?? 1;
}

const scenarios = options.exhaustive === true ? Object.keys(SCENARIOS) : options.exhaustive;
const plan: Plan = scenarios
  ? {
      seed,
      kills: 0,
      faults: 0,
      incidents: [],
      exhaustive: { scenarios, stride: Math.max(1, options.stride) },
    }
  : machines
    ? { seed, kills, faults, incidents: [], fleet: { machines, faults: drawIncidents() } }
    : { seed, kills, faults, incidents: drawIncidents(), home };
if (plan.incidents.includes('full disk') && !home) process.exit(await runOnSmallDisk());

const interrupt = new AbortController();
for (const signal of SIGNALS) process.on(signal, () => interrupt.abort());
// When its reader goes away, the run must still end its daemon and its sessions.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => interrupt.abort());

const flags = scenarios
  ? `--exhaustive ${scenarios.join(' ')}`
  : `--kills ${kills} --faults ${faults} --incidents ${incidents}${machines ? ` --machines ${machines}` : ''}`;
console.error(`Proving with --seed ${seed} ${flags}`);
const result = await prove(plan, console.error, interrupt.signal);
// The stand-ins leave timers behind, which would hold the process for half a minute.
process.stdout.write(`${json ? JSON.stringify(result) : report(result)}\n`, () =>
  process.exit(result.failures.length > 0 ? 1 : 0),
);
