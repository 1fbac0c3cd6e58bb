// A program. It runs in the pane, holds the sandbox's network proxy, and passes the pane's bytes to `inside.ts`.
// The sandbox never gets the pane's terminal itself.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync } from 'node:fs';
import { constants } from 'node:os';
import { Writable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { getDefaultWritePaths, SandboxManager } from '@anthropic-ai/sandbox-runtime';
import { shellWord } from '../../tmux/quoting.js';
import type { Plan } from './confine.js';

const MOST_REFUSALS = 20;
const TIDY_MS = 1000;

const plan: Plan = JSON.parse(process.env.HERO_SANDBOX_PLAN ?? '');
delete process.env.HERO_SANDBOX_PLAN;

const refused = new Set<string>();
async function refuse({ host }: { host: string }): Promise<boolean> {
  if (!refused.has(host) && refused.size < MOST_REFUSALS) {
    refused.add(host);
    appendFileSync(plan.refusalsFile, `${host}\n`, { mode: 0o600 });
  }
  return false;
}

async function sandboxedCommand(): Promise<string> {
  // sandbox-runtime opens a few folders of its own accord, which all sessions would share.
  const shared = getDefaultWritePaths().filter((path) => !path.startsWith('/dev/') && existsSync(path));
  plan.config.filesystem.denyWrite.push(...shared);
  await SandboxManager.initialize(plan.config, refuse);

  // Without its seccomp filter it would only warn, and leave Unix sockets open.
  const { errors, warnings } = SandboxManager.checkDependencies();
  if (errors.length + warnings.length > 0) throw new Error([...errors, ...warnings].join(' '));

  const variables = Object.entries(plan.env).map(([name, value]) => `${name}=${value}`);
  const command = ['env', ...variables, ...plan.argv].map(shellWord).join(' ');
  return SandboxManager.wrapWithSandbox(`cd ${shellWord(plan.cwd)} && exec ${command}`);
}

/** sandbox-runtime tidies up at an exit too, but is cut short there, and leaves its sockets in the temporary folder. */
async function leave(code: number | null): Promise<never> {
  await Promise.race([SandboxManager.reset().catch(() => {}), delay(TIDY_MS)]);
  process.exit(code);
}

const command = await sandboxedCommand().catch((error: Error) => {
  console.error(`The sandbox could not be built: ${error.message}`);
  return leave(126);
});

// A request to stop goes to every process. The sandbox's own must outlast the program's, which may tidy up.
process.removeAllListeners('SIGTERM').on('SIGTERM', () => {});
process.on('SIGHUP', () => process.exit(128 + constants.signals.SIGHUP));

// Node's own raw mode still rewrites line ends.
await once(spawn('stty', ['raw', '-echo'], { stdio: 'inherit' }), 'exit');

const size = () => process.stdout.getWindowSize().join(' ');
const sandbox = spawn('/bin/sh', ['-c', `trap '' TERM HUP; exec ${command}`], {
  env: { ...process.env, HERO_SANDBOX_SIZE: size() },
  stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
});
const [keys, output, complaints, sizes] = sandbox.stdio;
if (!(sizes instanceof Writable)) throw new Error('The sandbox has no channel for sizes.');

for (const channel of [keys, sizes]) channel.on('error', () => {});
process.stdin.pipe(keys);
output.pipe(process.stdout);
complaints.pipe(process.stdout);
process.stdout.on('resize', () => sizes.write(`${size()}\n`));

sandbox.on('close', (code, signal) => leave(signal ? 128 + constants.signals[signal] : code));
