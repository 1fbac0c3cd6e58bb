import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';
import { prove } from './proof.js';
import { report } from './report.js';

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number, such as 200.');
  return Number(text);
}

const {
  json,
  seed = randomInt(1e6),
  kills,
  faults,
} = new Command('npm run prove --')
  .description('Kills the daemon and breaks Slack under three busy sessions, then checks what arrived.')
  .option('--seed <n>', 'fixes the choices, though not the timing (default: a random one)', wholeNumber)
  .option('--kills <n>', 'how often to kill the daemon', wholeNumber, 200)
  .option('--faults <n>', 'how many Slack faults must hit', wholeNumber, 200)
  .option('--json', 'print the result as JSON')
  .parse()
  .opts();

const interrupt = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupt.abort());
// When its reader goes away, the run must still end its daemon and its sessions.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => interrupt.abort());

console.error(`Proving with --seed ${seed} --kills ${kills} --faults ${faults}`);
const result = await prove({ seed, kills, faults }, console.error, interrupt.signal);
// The stand-ins leave timers behind, which would hold the process for half a minute.
process.stdout.write(`${json ? JSON.stringify(result) : report(result)}\n`, () =>
  process.exit(result.failures.length > 0 ? 1 : 0),
);
