// A program. It runs in the pane, holds the sandbox's network proxy, and passes the pane's bytes to `inside.ts`.
// The sandbox never gets the pane's terminal itself.
//
// It calls the parts of sandbox-runtime that it needs. `SandboxManager` would take a `[` in a path for a pattern, and
// cost one more process and most of the time that a start takes.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';
import { Duplex } from 'node:stream';
import { getJavaProxyAgentJarPathAsync } from '@anthropic-ai/sandbox-runtime/dist/sandbox/java-proxy-agent.js';
import { getDefaultWritePaths } from '@anthropic-ai/sandbox-runtime/dist/sandbox/sandbox-utils.js';
import { shellWord } from '../../tmux/quoting.js';
import { isMountFailure, MOUNT_ATTEMPTS } from '../mount-race.js';
import { isNestedFailure, NESTED_FAILURE_ADVICE } from '../nested-failure.js';
import type { HostFilter } from '../network/hosts.js';
import { portOf, startProxy } from '../network/proxy.js';
import { createRelay } from '../network/relay.js';
import type { Plan } from './confine.js';

const plan: Plan = JSON.parse(process.env.HERO_SANDBOX_PLAN ?? '');
delete process.env.HERO_SANDBOX_PLAN;
const { proxySocket = join(process.env.TMPDIR ?? '/tmp', `proxy-${process.pid}.sock`), relaySocket } = plan;

function removeSockets(): void {
  for (const path of [proxySocket, relaySocket]) if (path) rmSync(path, { force: true });
}

async function hostFilter(): Promise<HostFilter> {
  const { HostFilter } = await import('../network/hosts.js');
  return new HostFilter(dirname(plan.refusalsFile), plan.config.network.allowedDomains);
}

async function sandboxedCommand(): Promise<string> {
  const { denyRead, allowRead, allowWrite, denyWrite } = plan.config.filesystem;
  const variables = Object.entries(plan.env).map(([name, value]) => `${name}=${value}`);
  const words = ['env', ...variables, ...plan.argv].map(shellWord);
  const javaAgentJarPath = (await getJavaProxyAgentJarPathAsync()) ?? undefined;
  const devices = getDefaultWritePaths().filter((path) => path.startsWith('/dev/'));
  const common = {
    command: `cd ${shellWord(plan.cwd)} && exec ${words.join(' ')}`,
    // bash reads `.bashrc` when its input is a socket, and would do so before the sandbox is whole.
    binShell: 'sh',
    needsNetworkRestriction: true,
    javaAgentJarPath,
    readConfig: {
      denyOnly: denyRead,
      allowWithinDeny: [...allowRead, ...(javaAgentJarPath ? [javaAgentJarPath] : [])],
    },
    writeConfig: { allowOnly: [...devices, ...allowWrite], denyWithinAllow: denyWrite },
  };

  if (process.platform === 'darwin') {
    const macos = await import('@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js');
    const port = portOf(await startProxy({ host: '127.0.0.1', port: 0 }, hostFilter));
    // There `allowLocalBinding` would open the machine's loopback. On Linux a session has its own.
    const network = { httpProxyPort: port, socksProxyPort: port, allowLocalBinding: false };
    return macos.wrapCommandWithSandboxMacOS({ ...common, ...network, allowPty: true });
  }

  const linux = await import('@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js');
  // Without its seccomp filter it would only warn, and leave Unix sockets open.
  const { errors, warnings } = linux.checkLinuxDependencies();
  if (errors.length + warnings.length > 0) throw new Error([...errors, ...warnings].join(' '));
  await startProxy({ path: proxySocket }, hostFilter);
  return linux.wrapCommandWithSandboxLinux({
    ...common,
    httpSocketPath: proxySocket,
    socksSocketPath: proxySocket,
  });
}

removeSockets();
process.on('exit', removeSockets);

const [command] = await Promise.all([
  sandboxedCommand().catch((error: Error) => {
    console.error(`The sandbox could not be built: ${error.message}`);
    process.exit(126);
  }),
  // Node's own raw mode still rewrites line ends.
  once(spawn('stty', ['raw', '-echo'], { stdio: 'inherit' }), 'exit'),
]);

// A request to stop goes to every process. The sandbox's own must outlast the program's, which may tidy up.
process.on('SIGTERM', () => {});
process.on('SIGHUP', () => process.exit(128 + constants.signals.SIGHUP));

const size = () => process.stdout.getWindowSize().join(' ');

function startSandbox(attempt: number): void {
  const sandbox = spawn('/bin/sh', ['-c', `trap '' TERM HUP; exec ${command}`], {
    env: { ...process.env, HERO_SANDBOX_SIZE: size() },
    stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
  });
  const [keys, output, complaints, sizes, relay] = sandbox.stdio;
  if (!(sizes instanceof Duplex && relay instanceof Duplex)) throw new Error('The sandbox lacks a channel.');

  for (const channel of [keys, sizes, relay]) channel.on('error', () => {});
  process.stdin.pipe(keys);
  output.pipe(process.stdout);
  complaints.pipe(process.stdout);
  process.stdout.on('resize', () => sizes.write(`${size()}\n`));
  const relayServer = relaySocket ? createRelay(relay).listen(relaySocket) : undefined;

  let complaint = '';
  let hasStarted = false;
  complaints.on('data', (bytes) => {
    if (!hasStarted) complaint += bytes;
  });
  output.once('data', () => {
    hasStarted = true;
  });

  sandbox.on('exit', () => relay.destroy());
  sandbox.on('close', (code, signal) => {
    if (isNestedFailure(complaint)) process.stdout.write(`\r${NESTED_FAILURE_ADVICE}\r\n`);
    if (hasStarted || attempt === MOUNT_ATTEMPTS || !isMountFailure(complaint))
      process.exit(signal ? 128 + constants.signals[signal] : code);
    relayServer?.close();
    process.stdin.unpipe(keys);
    startSandbox(attempt + 1);
  });
}

startSandbox(1);
