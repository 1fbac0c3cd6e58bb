import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { acceptsConnections } from '../../config/sockets.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { runProgram } from '../tmux/client.js';

const WAY_ROUND = 'An admin can do without one, with `--profile host`.';

const APPARMOR_PROFILE = '/etc/apparmor.d/bwrap-userns-restrict';
const NESTED_SANDBOX_FIX = `Allow nested user namespaces. On Ubuntu, this lifts AppArmor's limits on them for the whole machine: \`sudo ln -s ${APPARMOR_PROFILE} /etc/apparmor.d/disable/; sudo apparmor_parser -R ${APPARMOR_PROFILE}; sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\`.`;

const subject = 'sandbox';
const LINUX_PACKAGES = { bwrap: 'bubblewrap', socat: 'socat', rg: 'ripgrep' };
const NAMESPACES = '--unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc'.split(' ');
/** What sandbox-runtime leaves its helper. Root needs this one to map itself into a user namespace. */
const CAPABILITIES = ['--cap-drop', 'ALL', ...(process.getuid?.() === 0 ? ['--cap-add', 'CAP_SETFCAP'] : [])];

/** On Linux, Claude Code's bridge to the proxy listens on this socket, and a shell's sandbox has it mounted. */
const PROXY_SOCKET =
  /^\S*(?:socat UNIX-LISTEN:|bwrap .*? --bind )(\/\S*\/(?:claude-http-[0-9a-f]{16}|main-proxy)\.sock)[, ]/;

/** Whether this machine can confine a session of every runtime, going by `env.PATH`. */
export async function checkSandbox(env: Record<string, string>): Promise<Finding> {
  const finding = await checkOuterSandbox(env);
  if (finding.level !== 'ok' || process.platform === 'darwin') return finding;
  return (await nestedSandboxProblem(env)) ?? finding;
}

/** Refuses only a machine that can confine nothing. Codex does not use sandbox-runtime's nested sandbox. */
export async function assertSandbox(env: Record<string, string>): Promise<void> {
  const finding = await checkOuterSandbox(env);
  if (finding.level !== 'ok') throw new HeroError('missing_program', `${finding.detail} ${finding.fix}`);
}

async function checkOuterSandbox(env: Record<string, string>): Promise<Finding> {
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

  const failure = await tryBubblewrap([], env);
  if (!failure) return { level: 'ok', subject, detail: 'bubblewrap' };
  return problem(
    `bubblewrap cannot build a sandbox here (${failure}).`,
    'Allow user namespaces. On Ubuntu: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.',
  );
}

/** Inside bubblewrap, sandbox-runtime's `apply-seccomp` makes a second user namespace. This runs the real one. */
async function nestedSandboxProblem(env: Record<string, string>): Promise<Finding | undefined> {
  const { getApplySeccompBinaryPathAsync } = await import(
    '@anthropic-ai/sandbox-runtime/dist/sandbox/generate-seccomp-filter.js'
  );
  const helper = await getApplySeccompBinaryPathAsync();
  if (!helper) {
    return problem(
      `sandbox-runtime has no \`apply-seccomp\` for this machine (${process.arch}), so a shell cannot be confined.`,
      'On x64 or arm64, install Hero again.',
    );
  }
  const failure = await tryBubblewrap([...CAPABILITIES, helper], env);
  if (!failure) return undefined;
  return problem(
    `bubblewrap works, but the sandbox inside it does not (${failure}). Confined shells and Claude Code's commands will fail.`,
    NESTED_SANDBOX_FIX,
  );
}

/** Runs an empty command in a sandbox, after `words`. Gives the last line of the complaint if that fails. */
async function tryBubblewrap(words: string[], env: Record<string, string>): Promise<string | undefined> {
  try {
    await promisify(execFile)('bwrap', [...NAMESPACES, ...words, '/bin/sh', '-c', ':'], {
      env,
      timeout: 30_000,
    });
    return undefined;
  } catch (error) {
    return messageOf(error).trim().split('\n').at(-1);
  }
}

function problem(detail: string, fix: string): Finding {
  return { level: 'problem', subject, detail, fix: `${fix} ${WAY_ROUND}` };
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
