import type { Profile } from './session.js';
import { count } from './text.js';

/** What the machine that others have joined calls itself. */
export const HUB = 'hub';

export const MACHINE_NAME = /^[a-z0-9][a-z0-9._-]{0,39}$/;

/** A repo that a session can be started in, with its defaults. */
export interface RepoChoice {
  name: string;
  runtime: string;
  profile: Profile;
  worktree: boolean;
}

/** In any letter case. */
export function repoNamed<Repo extends { name: string }>(repos: Repo[], name?: string): Repo | undefined {
  return repos.find((repo) => repo.name.toLowerCase() === name?.toLowerCase());
}

/** What a machine says of itself. */
export interface MachineFacts {
  version: string;
  /** The system's load average over a minute. */
  load: number;
  cores: number;
  /** Live ones, and how many it allows. */
  sessions: number;
  maxSessions: number;
  repos: RepoChoice[];
  /** Those that are installed. */
  runtimes: string[];
  /** The widest profile that it gives the hub. */
  widestProfile: Profile;
  /** Its own allowlist, if it has one. */
  users?: string[];
}

/** A machine that was never heard from has no facts. */
export interface MachineInfo extends Partial<MachineFacts> {
  name: string;
  online: boolean;
  /** When an offline one was last heard from. */
  seenAt?: number;
  /** Why it cannot be used though it is connected, with the fix. */
  problem?: string;
}

/** One line, without its name. */
export function machineInWords(machine: MachineInfo): string {
  const { online, problem, version, load = 0, cores = 1, sessions = 0, repos = [], runtimes = [] } = machine;
  if (!version) return problem ?? 'has joined, and has yet to run `hero serve`';
  return [
    problem ?? (online ? 'online' : 'offline'),
    ...(online ? [count(sessions, 'session'), `load ${load.toFixed(1)} on ${count(cores, 'core')}`] : []),
    `repos: ${repos.map(({ name }) => name).join(', ')}`,
    `runtimes: ${runtimes.join(', ')}`,
    `Hero ${version}`,
  ].join(' · ');
}
