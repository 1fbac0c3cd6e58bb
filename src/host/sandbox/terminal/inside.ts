// A program: `inside.js COMMAND...`. It runs in the sandbox and gives the command a terminal there, without which
// Ctrl-C and job control would not work. Keys come on descriptor 0, new sizes on 3, and the relay on 4.
import { constants, openSync, readdirSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { spawn } from 'node-pty';
import { serveRelay } from '../network/relay.js';

const OUTPUT_FD = 1;
const SIZES_FD = 3;
const RELAY_FD = 4;
const GRACE_MS = 2500;

function sizeOf(text: string): { cols: number; rows: number } {
  const [cols, rows] = text.split(' ').map(Number);
  return { cols: cols || 80, rows: rows || 24 };
}

const [program = '', ...args] = process.argv.slice(2);
const { HERO_SANDBOX_SIZE: firstSize = '', ...env } = process.env;
const terminal = spawn(program, args, { ...sizeOf(firstSize), name: env.TERM, env });

// Once nobody has the terminal open, Node takes a short read for its end, and the last output is lost.
if ('ptsName' in terminal) openSync(String(terminal.ptsName), constants.O_RDONLY | constants.O_NOCTTY);

// A write that blocks slows the program down to the pane's speed, as a terminal would.
terminal.onData((text) => writeFileSync(OUTPUT_FD, text));
process.stdin.on('data', (bytes) => terminal.write(bytes)).on('end', () => terminal.kill('SIGHUP'));

createInterface(new Socket({ fd: SIZES_FD, writable: false })).on('line', (line) => {
  const { cols, rows } = sizeOf(line);
  terminal.resize(cols, rows);
});

serveRelay(new Socket({ fd: RELAY_FD }));

let stopping = false;
process.on('SIGTERM', () => {
  stopping = true;
});

/** On Linux all that is left in the sandbox is killed when this process ends. */
async function letJobsFinish(): Promise<void> {
  const deadline = performance.now() + GRACE_MS;
  const anyJob = () => readdirSync('/proc').some((name) => Number(name) > terminal.pid);
  while (anyJob() && performance.now() < deadline) await delay(25);
}

terminal.onExit(async ({ exitCode, signal }) => {
  if (stopping && process.platform === 'linux') await letJobsFinish();
  process.exit(signal ? 128 + signal : exitCode);
});
