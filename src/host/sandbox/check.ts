import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { acceptsConnections } from '../../config/sockets.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { runProgram } from '../tmux/client.js';

const WAY_ROUND = 'An admin can do without one, with `--profile host`.';

const subject = 'sandbox';
const LINUX_PACKAGES = { bwrap: 'bubblewrap', socat: 'socat', rg: 'ripgrep' };
const TRIAL = '--unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc /bin/sh -c :'.split(' ');

/** On Linux, Claude Code's bridge to the proxy listens on this socket, and a shell's sandbox has it mounted. */
const PROXY_SOCKET =
  /^\S*(?:socat UNIX-LISTEN:|bwrap .*? --bind )(\/\S*\/(?:claude-http-[0-9a-f]{16}|main-proxy)\.sock)[, ]/;

/** Whether this machine can confine a session, going by `env.PATH`. */
export async function checkSandbox(env: Record<string, string>): Promise<Finding> {
  const problem = (detail: string, fix: string): Finding => ({
    level: 'problem',
    subject,
    detail,
    fix: `${fix} ${WAY_ROUND}`,
  });
  const has = (name: string) => which(name, { path: env.PATH, nothrow: true });

  if (process.platform === 'darwin') {
    if (await has('sandbox-exec')) return { level: 'ok', subject, detail: 'Seatbelt' };
    return problem('There is no sandbox: `sandbox-exec` was not found.', 'Put `/usr/bin` on the PATH.');
  }

  const missing: string[] = [];
  for (const [program, name] of Object.entries(LINUX_PACKAGES)) if (!(await has(program))) missing.push(name);
  if (missing.length > 0) {
    return problem(
      `There is no sandbox: this machine lacks ${missing.join(', ')}.`,
      `Run \`sudo apt-get install ${missing.join(' ')}\`, or the same with your package manager.`,
    );
  }

  try {
    await promisify(execFile)('bwrap', TRIAL, { env, timeout: 30_000 });
    return { level: 'ok', subject, detail: 'bubblewrap' };
  } catch (error) {
    return problem(
      `bubblewrap cannot build a sandbox here (${messageOf(error).trim().split('\n').at(-1)}).`,
      'Allow user namespaces. On Ubuntu: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.',
    );
  }
}

export async function assertSandbox(env: Record<string, string>): Promise<void> {
  const finding = await checkSandbox(env);
  if (finding.level !== 'ok') throw new HeroError('missing_program', `${finding.detail} ${finding.fix}`);
}

/** Tries the sockets of the network proxy in the pane with this launcher. Gives a sentence if one is gone. */
export async function checkProxy(launcherPid: number, env: Record<string, string>): Promise<string[]> {
  const table = await runProgram('ps', ['-A', '-ww', '-o', 'pid=', '-o', 'ppid=', '-o', 'args='], env);
  const all = table.split('\n').map((line) => {
    const [, pid, parent, args = ''] = /^\s*(\d+)\s+(\d+) (.*)$/.exec(line) ?? [];
    return { pid: Number(pid), parent: Number(parent), args };
  });

  // What runs inside the sandbox can call itself anything.
  const outside = all.filter(({ pid }) => pid === launcherPid);
  for (const { pid, args } of outside) {
    if (!/^\S*bwrap /.test(args)) outside.push(...all.filter(({ parent }) => parent === pid));
  }

  const socket = outside.map(({ args }) => PROXY_SOCKET.exec(args)?.[1]).find(Boolean);
  if (!socket || (await acceptsConnections(socket))) return [];
  return [
    `Its sandbox has lost the sockets of its network proxy in \`${dirname(socket)}\`, so commands may fail. \`!stop\` and \`!resume\` make new ones.`,
  ];
}
