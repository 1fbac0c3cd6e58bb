import { basename } from 'node:path';
import type { Session } from '../../domain/session.js';
import { isNestedFailure, NESTED_FAILURE_ADVICE } from './nested-failure.js';
import { MOST_WAITING } from './network/hosts.js';
import type { SandboxPolicy } from './policy.js';

/** A denial is the last thing that a command says, or nearly. */
const SCANNED_CHARS = 8000;
const NOT_WRITABLE = /read-only file system|\bEROFS\b|sandbox does not let you write/i;
const NOT_READABLE =
  /permission denied|no such file|operation not permitted|\bE(ACCES|NOENT)\b|denied by your permission/i;
const NO_NETWORK =
  /blocked by network allowlist|tunnel failed, response 403|could not resolve host|network is unreachable|failure in name resolution|\b(EAI_AGAIN|ENETUNREACH)\b|sandbox does not let you reach/i;
const NO_SOCKET = /\b(listen|connect) EPERM\b|(socket|\.sock\b).{0,80}operation not permitted/i;
const NO_CPU = /cpu (time )?limit exceeded/i;
const NO_MEMORY =
  /cannot allocate( memory| \d+ bytes)|\bMemoryError\b|array buffer allocation failed|memory exhausted/i;
const GIT_PUSH = /\bgit\b[^\n;&|]{0,200}(?<! stash) push\b/;
const GIT_BLOCKED =
  /fatal: (unable to access|could not read (from remote|username)|authentication failed)|remote unpack failed/i;
const NETWORK_BLOCKED =
  'The sandbox blocked a connection. A program gets out only through the proxy that `$HTTPS_PROXY` names, and a new host then gets a card.';
const PRIVATE_ADDRESS = /was blocked: local\/private network addresses/;
const GIT_CONFIG = /could not (write|lock) config file|unable to write upstream branch configuration/i;
const GIT_CONFIG_BLOCKED =
  "Git's settings are read-only here, because they can name programs that would run outside the sandbox. For one command use `git -c name=value`, and for a branch `--no-track`: `!push` needs no upstream. `git branch -d` and `-m` work despite this complaint. Change them for good on Hero's machine.";
const HOST = 'An admin can start a session without the sandbox, with `--profile host`.';

/** Something that the sandbox refused a session. Each `key` is explained once. */
export interface Denial {
  key: string;
  text: string;
}

type Subject = Pick<Session, 'repo' | 'profile'>;

/** The denials that this output speaks of, going by the usual error texts. */
export function denialsIn(output: string, policy: SandboxPolicy, session: Subject): Denial[] {
  const text = output.slice(-SCANNED_CHARS);
  const found: Denial[] = [];
  const add = (key: string, explanation: string) => found.push({ key, text: explanation });

  // Seatbelt has one error for everything.
  const seatbelt = process.platform === 'darwin' && /operation not permitted/i.test(text);
  const hidden = namesHiddenPath(text, policy);

  if (hidden)
    add(
      'read',
      `The sandbox hides Hero's own files and your credential stores. \`readable\` in hero.toml opens a store for a repo. ${HOST}`,
    );
  if (GIT_CONFIG.test(text)) add('git config', GIT_CONFIG_BLOCKED);
  else if (NOT_WRITABLE.test(text) || (seatbelt && !hidden)) add('write', writeDenial(session));
  if (NO_NETWORK.test(text)) add('network', NETWORK_BLOCKED);
  if (PRIVATE_ADDRESS.test(text))
    add(
      'private',
      "Codex's sandbox reaches no name with a local or private address, whatever a card says. A shell or Claude Code can reach a private one.",
    );
  if (NO_SOCKET.test(text)) add('socket', `The sandbox refused a socket. It allows no Unix sockets. ${HOST}`);
  if (isNestedFailure(text)) add('nested', NESTED_FAILURE_ADVICE);
  if (policy.limiter.length > 0 && NO_CPU.test(text)) {
    add('cpu', 'A process used up its CPU time. `HERO_CPU_LIMIT_SECONDS` sets the limit.');
  }
  if (policy.limiter.length > 0 && NO_MEMORY.test(text)) {
    add('memory', 'A process was refused memory. `HERO_MEMORY_LIMIT_MB` sets the limit.');
  }
  return found;
}

/** Whether git says here that it could not reach a remote, or log in. */
export function showsBlockedGit(output: string): boolean {
  return GIT_BLOCKED.test(output.slice(-SCANNED_CHARS));
}

export function isPush(command: string): boolean {
  return GIT_PUSH.test(command.slice(-SCANNED_CHARS));
}

/** Stands in for any other word on the network, in a session that release 0.1 has launched. */
export const OLD_SANDBOX: Denial = {
  key: 'network restart',
  text: 'The sandbox blocked the network. It was built before an upgrade of Hero: after `!stop` and `!resume`, a new host gets a card.',
};

/** For a host that was refused without a card. */
export function hostDenial(host: string, { repo }: Subject): Denial {
  return {
    key: `network ${host}`,
    text: `The sandbox blocked \`${host}\`. No card opens this machine's own addresses or link-local ones, and at most ${MOST_WAITING} hosts wait for a card at once. To allow it, add it, or its address, to \`allowed_domains\` under \`[repos.${repo}]\` in hero.toml.`,
  };
}

function writeDenial({ profile }: Subject): string {
  if (profile === 'read-only') {
    return 'The sandbox blocked a write: a `read-only` session can write only in `$TMPDIR`. To change the repo, send `!profile workspace`.';
  }
  return `The sandbox blocked a write. This session can write in its workspace and in \`$TMPDIR\`, but not to git's hooks and config or to agents' settings. \`writable\` in hero.toml adds a folder for a repo. ${HOST}`;
}

function namesHiddenPath(text: string, policy: SandboxPolicy): boolean {
  if (text.includes('sandbox does not let you read')) return true;
  const openings = [...policy.readable, ...policy.writable];

  return text.split('\n').some((line) => {
    if (!NOT_READABLE.test(line)) return false;
    return policy.hidden.some((path) => {
      if (policy.frozen.includes(path))
        return line.includes(`${basename(path)}: Permission denied`) || line.includes(path);
      const isOpening = openings.some((opening) => opening.startsWith(`${path}/`) && line.includes(opening));
      return (
        !isOpening && line.includes(path) && !/[\w.-]/.test(line.charAt(line.indexOf(path) + path.length))
      );
    });
  });
}
