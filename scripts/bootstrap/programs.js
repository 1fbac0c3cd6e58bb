import { accessSync, constants } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { run, say } from './run.js';

const onLinux = (programs) => (process.platform === 'linux' ? programs : []);

// A program's package has the program's name, unless `from` gives another.
export const SESSIONS = [{ name: 'tmux' }, { name: 'git' }];
export const SANDBOX = onLinux([
  { name: 'bwrap', from: 'bubblewrap' },
  { name: 'socat' },
  { name: 'rg', from: 'ripgrep' },
]);
export const TESTS = [
  { name: 'zsh' },
  { name: 'less' },
  { name: 'git-lfs' },
  { name: 'ssh', from: 'openssh-client' },
  { name: 'python3' },
  ...onLinux([
    { name: 'ps', from: 'procps' },
    { name: 'openssl' },
    { name: 'systemd-analyze', from: 'systemd' },
    { name: '/usr/sbin/sshd', from: 'openssh-server' },
    { name: '/usr/bin/go', from: 'golang-go' },
    { name: '/usr/bin/cargo', from: 'cargo' },
    { name: '/usr/bin/pip3', from: 'python3-pip' },
    { name: '/bin/ip', from: 'iproute2' },
    { name: 'prlimit', from: 'util-linux' },
  ]),
  { name: process.platform === 'linux' ? '/usr/sbin/nats-server' : 'nats-server', from: 'nats-server' },
];
/** On macOS the browser tests look for an installed Chrome or Chromium. */
export const BROWSER = onLinux([{ name: 'chromium' }]);
export const COMPILER = onLinux([{ name: 'python3' }, { name: 'make' }, { name: 'g++' }]);

export function missing(programs) {
  return programs.filter(({ name }) => !isOnPath(name));
}

/**
 * Installs what is missing if the person at the terminal agrees, or if root runs it without a terminal.
 * Throws unless every `needed` program is there.
 */
export async function ensurePrograms(needed, wanted = []) {
  const lacking = () => missing([...needed, ...wanted]).map(({ name, from = name }) => from);
  const packages = lacking();
  if (packages.length === 0) return;

  const commands = installCommands(packages);
  if (commands && (await mayInstall(packages, commands))) {
    say(`Installing ${packages.join(', ')}`);
    // One broken source fails the update, and the install may work all the same.
    for (const command of commands)
      await run(command, { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
  }

  const left = lacking();
  if (left.length === 0) return;
  const how = commands
    ? `Install with:\n\n  ${shown(installCommands(left))}\n`
    : `Install with your package manager${process.platform === 'darwin' ? ', such as Homebrew (https://brew.sh)' : ''}.`;
  const message = `Missing: ${left.join(', ')}. ${how}`;
  if (missing(needed).length > 0) throw new Error(message);
  say(message);
}

function installCommands(packages) {
  if (process.platform === 'linux' && isOnPath('apt-get')) {
    const apt = isRoot() ? ['apt-get'] : ['sudo', 'apt-get'];
    return [
      [...apt, 'update', '-qq'],
      [...apt, 'install', '-y', '-qq', '--no-install-recommends', ...packages],
    ];
  }
  return isOnPath('brew') ? [['brew', 'install', ...packages]] : undefined;
}

async function mayInstall(packages, commands) {
  // Nobody can answer in CI or in a container's build, and those run as root.
  if (!process.stdin.isTTY || !process.stderr.isTTY) return isRoot();

  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const question = `Hero needs ${packages.join(', ')}.\n\n  ${shown(commands)}\n\nRun that now? [y/N] `;
  const answer = await terminal.question(question).catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

function shown(commands) {
  return commands.map((command) => command.join(' ')).join(' && ');
}

function isRoot() {
  return process.getuid() === 0;
}

function isOnPath(name) {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => {
    try {
      accessSync(resolve(folder, name), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}
